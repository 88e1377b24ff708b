#include "cli/command.h"
#include "cli/trace_input.h"
#include "report/report.h"

static const struct command command = {
    .name = "sysprof-report",
    .help = "Usage: sysprof-report [--json | --all] DIR\n"
            "\n"
            "Says where a job spent its time, who waited for whom, and how each rank ended. The "
            "job may "
            "be\n"
            "unmerged, killed or still running. Nothing is written in DIR.\n"
            "\n"
            "  --json   print the report as JSON\n"
            "  --all    print every finding, function, rank and warning, not only the first few\n",
    .short_flags = ":h",
    .long_flags = (const struct option[]){{"json", no_argument, NULL, 'J'},
                                          {"all", no_argument, NULL, 'a'},
                                          COMMON_FLAGS},
};

int main(int argc, char **argv)
{
    bool as_json = false, shows_all = false;
    for (int flag; (flag = command_next_flag(&command, argc, argv)) != -1;) {
        as_json |= flag == 'J';
        shows_all |= flag == 'a';
    }
    const char *directory = command_directory(&command, argc, argv);

    struct set_reader set;
    struct summary summary = {0};
    struct failure failure = {""};
    int status = EXIT_FAILED;
    if (!trace_input_open(&set, directory, &failure) || !summary_make(&summary, &set, &failure)) {
        log_message("%s", failure.text);
    } else {
        if (as_json)
            report_json(&summary, stdout);
        else
            report_text(&summary, shows_all, stdout);
        fflush(stdout);
        status = trace_input_tell_damage(&set);
    }
    summary_free(&summary);
    set_reader_close(&set);
    return command_finish_output(stdout, "the report", status);
}
