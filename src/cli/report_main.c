#include "cli/command.h"
#include "cli/trace_input.h"
#include "report/report.h"
#include "report/tables.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const struct command command = {
    .name = "sysprof-report",
    .help = "Example: sysprof-report trace\n"
            "\n"
            "Usage: sysprof-report [--all | --show LIST | --json | --html FILE] DIR\n"
            "\n"
            "Says why a job was slow: which rank was late, where and why. The job may be\n"
            "unmerged, killed or still running. Nothing is written in DIR.\n"
            "\n"
            "  --all        print every finding, table and warning, not only one screen\n"
            "  --show LIST  print these tables whole: functions, sites, regions, ranks, path,\n"
            "               sizes, pairs, metrics, gaps\n"
            "  --json       print the report as JSON\n"
            "  --html FILE  write a page with a timeline and charts, which opens offline\n",
    .short_flags = ":h",
    .long_flags = (const struct option[]){{"json", no_argument, NULL, 'J'},
                                          {"html", required_argument, NULL, 'H'},
                                          {"show", required_argument, NULL, 's'},
                                          {"all", no_argument, NULL, 'a'},
                                          COMMON_FLAGS},
};

static unsigned parse_tables(char *list)
{
    static const char *const names[TABLES] = {"functions", "sites", "regions", "ranks",   "path",
                                              "path",      "sizes", "pairs",   "metrics", "gaps"};
    unsigned tables = 0;
    for (const char *word; (word = strsep(&list, ","));) {
        unsigned named = 0;
        for (size_t i = 0; i < TABLES; i++)
            named |= (unsigned)(strcmp(word, names[i]) == 0) << i;
        if (!named)
            command_reject(&command, "--show knows no table \"%s\"", word);
        tables |= named;
    }
    return tables;
}

static bool wants_colour(void)
{
    const char *terminal = getenv("TERM"), *refusal = getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

static int write_page(const struct summary *summary, const char *path)
{
    FILE *out = strcmp(path, "-") == 0 ? stdout : fopen(path, "w");
    if (!out) {
        log_message("cannot write %s: %s", path, strerror(errno));
        return EXIT_FAILED;
    }
    bool is_made = report_html(summary, out);
    if (!is_made)
        log_message("cannot make the page: out of memory");
    return command_finish_output(out, path, is_made ? EXIT_DONE : EXIT_FAILED);
}

int main(int argc, char **argv)
{
    struct text_style style = {.has_colour = wants_colour()};
    bool as_json = false;
    const char *page = NULL;
    for (int flag; (flag = command_next_flag(&command, argc, argv)) != -1;) {
        as_json |= flag == 'J';
        style.shows_all |= flag == 'a';
        style.tables |= flag == 's' ? parse_tables(optarg) : 0;
        page = flag == 'H' ? optarg : page;
    }
    if (as_json && page)
        command_reject(&command, "choose one of --json and --html");
    const char *directory = command_directory(&command, argc, argv);
    if (page && trace_input_includes(directory, page))
        command_reject(&command, "%s is part of the trace", page);

    struct set_reader set;
    struct summary summary = {0};
    struct failure failure = {""};
    int status = EXIT_DONE;
    if (!trace_input_open(&set, directory, &failure) || !summary_make(&summary, &set, &failure)) {
        log_message("%s", failure.text);
        status = EXIT_FAILED;
    } else if (page) {
        status = write_page(&summary, page);
    } else if (as_json) {
        report_json(&summary, stdout);
    } else {
        report_text(&summary, style, stdout);
    }
    if (!page)
        status = command_finish_output(stdout, "the report", status);
    status = status ? status : trace_input_tell_damage(&set);
    summary_free(&summary);
    set_reader_close(&set);
    return status;
}
