#include "cli/command.h"
#include "xml/config_file.h"

#include <string.h>

static const struct command command = {
    .name = "sysprof-config",
    .help = "Usage: sysprof-config [--check] [--format xml] [FILE]...\n"
            "\n"
            "Prints the values that these configuration files lead to, as XML that loads again.\n"
            "\n"
            "  --check   print only what is wrong or not applied; warnings alone exit with 0\n",
    .short_flags = ":h",
    .long_flags = (const struct option[]){{"check", no_argument, NULL, 'c'},
                                          {"format", required_argument, NULL, 'f'},
                                          COMMON_FLAGS},
};

int main(int argc, char **argv)
{
    bool only_checks = false;
    for (int flag; (flag = command_next_flag(&command, argc, argv)) != -1;) {
        only_checks |= flag == 'c';
        if (flag == 'f' && strcmp(optarg, "xml") != 0)
            command_reject(&command, "this release writes the format xml, not \"%s\"", optarg);
    }
    struct settings settings;
    struct diagnostics diagnostics = {0};
    settings_set_defaults(&settings);
    for (int i = optind; i < argc; i++)
        config_file_read(argv[i], &settings, &diagnostics);
    for (const char *line = NULL; (line = diagnostics_next(&diagnostics, line));)
        fprintf(only_checks ? stdout : stderr, "%s\n", line);
    if (!only_checks && !diagnostics.has_error)
        config_file_write(&settings, stdout);
    VEC_FREE(diagnostics.lines);
    return command_finish_output(stdout, "the output",
                                 diagnostics.has_error ? EXIT_USAGE : EXIT_DONE);
}
