#include "base/macros.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/trace_input.h"
#include "export/export.h"
#include "spool/directory.h"

#include <errno.h>
#include <string.h>

static const struct command command = {
    .name = "sysprof-export",
    .help =
        "Usage: sysprof-export --format jsonl [-o PATH] [--ranks LIST] [--from T] [--to T] DIR\n"
        "\n"
        "Writes everything in a trace as one JSON object a line. The job may be unmerged, killed "
        "or\n"
        "still running.\n"
        "\n"
        "  -o, --output PATH   write there, not to standard output\n"
        "  --ranks LIST        only these ranks and their messages, as in 0,4-7\n"
        "  --from T, --to T    only what overlaps that time: nanoseconds, or a number with s, ms "
        "or "
        "us\n",
    .short_flags = ":ho:",
    .long_flags = (const struct option[]){{"format", required_argument, NULL, 'f'},
                                          {"output", required_argument, NULL, 'o'},
                                          {"ranks", required_argument, NULL, 'r'},
                                          {"from", required_argument, NULL, 'b'},
                                          {"to", required_argument, NULL, 'e'},
                                          COMMON_FLAGS},
};

static int64_t parse_time(const char *flag, const char *text)
{
    static const struct {
        const char *name;
        long double ns;
    } units[] = {{"", 1}, {"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
    char *unit;
    long double value = strtold(text, &unit);
    for (size_t i = 0; unit != text && value >= 0 && i < COUNT_OF(units); i++)
        if (strcmp(unit, units[i].name) == 0)
            return (int64_t)MIN(value * units[i].ns + 0.5L, 0x1p62L);
    command_reject(&command, "%s needs a time such as 1500000, 1.5ms or 2s, not \"%s\"", flag,
                   text);
}

static void parse_ranks(const char *text, struct selection *selection)
{
    char *at = (char *)text;
    do {
        struct rank_range range = {-1, -1};
        if (*at >= '0' && *at <= '9')
            range.first = range.last = strtoll(at, &at, 10);
        if (at[0] == '-' && at[1] >= '0' && at[1] <= '9')
            range.last = strtoll(at + 1, &at, 10);
        if (range.first < 0 || range.last < range.first || (*at && *at != ','))
            command_reject(&command, "--ranks needs a list such as 0,4-7, not \"%s\"", text);
        VEC_PUSH(selection->ranks, range);
    } while (*at++);
}

static int write_out(struct set_reader *set, const struct selection *selection, const char *path)
{
    FILE *out = path ? fopen(path, "w") : stdout;
    if (!out) {
        log_message("cannot write %s: %s", path, strerror(errno));
        return EXIT_FAILED;
    }
    export_jsonl(set, selection, out);
    int status = command_finish_output(out, path ? path : "the output", EXIT_DONE);
    return status ? status : trace_input_tell_damage(set);
}

int main(int argc, char **argv)
{
    struct selection selection = {.to_ns = INT64_MAX};
    const char *format = NULL, *path = NULL;
    for (int flag; (flag = command_next_flag(&command, argc, argv)) != -1;) {
        if (flag == 'f')
            format = optarg;
        else if (flag == 'o')
            path = strcmp(optarg, "-") == 0 ? NULL : optarg;
        else if (flag == 'r')
            parse_ranks(optarg, &selection);
        else if (flag == 'b')
            selection.from_ns = parse_time("--from", optarg);
        else
            selection.to_ns = parse_time("--to", optarg);
    }
    if (!format)
        command_reject(&command, "name a format: --format jsonl");
    if (strcmp(format, "jsonl") != 0)
        command_reject(&command, "this release writes the format jsonl, not \"%s\"", format);
    if (selection.from_ns > selection.to_ns)
        command_reject(&command, "--from is later than --to");
    const char *directory = command_directory(&command, argc, argv);

    struct set_reader set;
    struct failure failure = {""};
    int status = EXIT_FAILED;
    if (trace_input_open(&set, directory, &failure)) {
        VEC_EACH (range, selection.ranks)
            if (range->first >= set.job->ranks)
                command_reject(&command, "--ranks: the job's last rank is %u", set.job->ranks - 1);
        if (path && trace_input_includes(directory, path))
            command_reject(&command, "%s is part of the trace", path);
        status = write_out(&set, &selection, path);
    } else {
        log_message("%s", failure.text);
    }
    set_reader_close(&set);
    VEC_FREE(selection.ranks);
    return status;
}
