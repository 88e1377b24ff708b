#include "cli/command.h"
#include "xml/config_file.h"

#include <string.h>

static const struct command command = {
    .name = "sysprof-config",
    .help =
        "Example: sysprof-config --check extrae.xml\n"
        "\n"
        "Usage: sysprof-config [--check] [--origins] [--format xml|json] [--preset NAME] [-o DIR] "
        "[FILE]...\n"
        "       sysprof-config --reference | --schema\n"
        "\n"
        "Prints the values that a job would have, in a form that loads again. A FILE may be "
        "Extrae's\n"
        "XML, a profiler or Perfetto text proto, an Nsight Compute section or a "
        "rocprofiler-systems\n"
        "preset. Without any, those of SYSPROF_CONFIG apply.\n"
        "\n"
        "  --check         print only what is wrong or not applied; warnings alone exit with 0\n"
        "  --origins       say where each value came from\n"
        "  --format json   write a JSON preset\n"
        "  --preset, -o    as for sysprof-run\n"
        "  --reference     list every option and preset\n"
        "  --schema        print the XSD\n",
    .short_flags = ":ho:",
    .long_flags = (const struct option[]){{"check", no_argument, NULL, 'c'},
                                          {"origins", no_argument, NULL, 'g'},
                                          {"format", required_argument, NULL, 'f'},
                                          {"preset", required_argument, NULL, 'p'},
                                          {"output", required_argument, NULL, 'o'},
                                          {"reference", no_argument, NULL, 'r'},
                                          {"schema", no_argument, NULL, 's'},
                                          COMMON_FLAGS},
};

int main(int argc, char **argv)
{
    static struct configuration config;
    struct config_flags flags = {0};
    bool only_checks = false, with_origins = false, as_json = false;
    for (int flag; (flag = command_next_flag(&command, argc, argv)) != -1;) {
        only_checks |= flag == 'c';
        with_origins |= flag == 'g';
        flags.preset = flag == 'p' ? optarg : flags.preset;
        flags.output = flag == 'o' ? optarg : flags.output;
        if (flag == 'f' && !(as_json = strcmp(optarg, "json") == 0) && strcmp(optarg, "xml") != 0)
            command_reject(&command, "--format is xml or json, not \"%s\"", optarg);
        if (flag == 'r' || flag == 's') {
            (flag == 'r' ? config_write_reference : config_write_schema)(stdout);
            return command_finish_output(stdout, "the output", EXIT_DONE);
        }
    }
    flags.files = argv + optind;
    flags.file_count = (size_t)(argc - optind);
    configuration_load(&config, flags, config_file_read);
    for (const char *line = NULL; (line = configuration_next_message(&config, line));)
        fprintf(only_checks ? stdout : stderr, "%s\n", line);

    struct failure failure = {""};
    if (!only_checks && !config.has_error &&
        !(as_json ? config_write_json : config_write_xml)(&config, with_origins, stdout, &failure))
        command_fail(&command, EXIT_FAILED, failure.text);
    return command_finish_output(stdout, "the output", config.has_error ? EXIT_USAGE : EXIT_DONE);
}
