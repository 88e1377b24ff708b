#include "config/options.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "config/values.h"

#include <inttypes.h>
#include <string.h>

#define FIELD(name) offsetof(struct settings, name)
#define PERIOD_RANGE .minimum = NS_PER_MS, .maximum = 86400 * NS_PER_S
#define SIGNAL_OPTION(name, number)                                                                \
    {                                                                                              \
        "others/finalize-on-signal@" name, OPTION_SWITCH, FIELD(watch_signal[number]), "yes",      \
            .help = "Watch " #number                                                               \
    }

/* Options of one element stay together, attributes first: the XML writer relies on it. */
const struct option_entry option_table[] = {
    {"@enabled", OPTION_SWITCH, FIELD(enabled), "yes", .help = "Record anything at all"},
    {"mpi@enabled", OPTION_SWITCH, FIELD(mpi_enabled), "yes", .help = "Record MPI calls"},
    {"clock@source", OPTION_KEYWORD, FIELD(clock), "auto", .keywords = "auto tsc monotonic",
     .help = "auto uses the cycle counter (tsc) where the kernel trusts it, else monotonic"},

    {"storage/trace-directory", OPTION_TEXT, FIELD(trace_directory), "",
     .help = "The trace directory; if empty, a new one named after the program and the job"},
    {"storage/final-directory", OPTION_TEXT, FIELD(final_directory), "",
     .help = "Where that new directory is made; if empty, the working directory"},
    {"storage/temporal-directory", OPTION_TEXT, FIELD(temporal_directory), "",
     .help = "Where the ranks write while the job runs, such as a disk of each node; if empty, the "
             "trace directory"},
    {"storage/trace-prefix", OPTION_TEXT, FIELD(trace_prefix), "sysprof",
     .help = "The start of that new directory's name"},
    {"buffer/size", OPTION_NUMBER, FIELD(buffer_events), "7680", .minimum = 1, .maximum = INT64_MAX,
     .help = "Events that a thread buffers, at 8 bytes each; kept between 512 and 7680"},
    {"buffer/flush-period", OPTION_TIME, FIELD(flush_period_ns), "1s", PERIOD_RANGE,
     .help = "How often the buffers are appended to the spool"},

    {"system@enabled", OPTION_SWITCH, FIELD(system_enabled), "yes",
     .help = "Sample the node's and each rank's CPU and memory"},
    {"system@period", OPTION_TIME, FIELD(system_period_ns), "100ms", PERIOD_RANGE,
     .help = "The time between those samples"},
    {"disk@enabled", OPTION_SWITCH, FIELD(disk_enabled), "yes", .help = "Sample the node's disks"},
    {"disk@period", OPTION_TIME, FIELD(disk_period_ns), "100ms", PERIOD_RANGE,
     .help = "The time between those samples"},
    {"disk@devices", OPTION_TEXT, FIELD(disk_devices), "",
     .help = "Names from /proc/diskstats, separated by commas; if empty, every real disk"},

    {"others@enabled", OPTION_SWITCH, FIELD(others_enabled), "yes",
     .help = "Apply the elements inside"},
    {"others/finalize-on-signal@enabled", OPTION_SWITCH, FIELD(signals_enabled), "yes",
     .help = "Note the signals below and flush, if one is about to end the process"},
    SIGNAL_OPTION("sighup", SIGHUP),
    SIGNAL_OPTION("sigint", SIGINT),
    SIGNAL_OPTION("sigquit", SIGQUIT),
    SIGNAL_OPTION("sigill", SIGILL),
    SIGNAL_OPTION("sigabrt", SIGABRT),
    SIGNAL_OPTION("sigbus", SIGBUS),
    SIGNAL_OPTION("sigfpe", SIGFPE),
    SIGNAL_OPTION("sigsegv", SIGSEGV),
    SIGNAL_OPTION("sigpipe", SIGPIPE),
    SIGNAL_OPTION("sigterm", SIGTERM),
    SIGNAL_OPTION("sigxcpu", SIGXCPU),
    SIGNAL_OPTION("sigusr1", SIGUSR1),
    SIGNAL_OPTION("sigusr2", SIGUSR2),

    {"merge@enabled", OPTION_SWITCH, FIELD(merge_enabled), "yes",
     .help = "Merge inside MPI_Finalize; otherwise that is left to sysprof-merge"},
    {"merge@synchronization", OPTION_KEYWORD, FIELD(synchronization), "node",
     .keywords = "node=default task no",
     .help = "Fit one clock for each node, for each rank (task), or none"},
    {"merge@tree-fan-out", OPTION_NUMBER, FIELD(tree_fan_out), "16", .minimum = 2,
     .maximum = 1 << 20, .help = "The width of the merger's reduction trees"},
    {"merge@max-memory", OPTION_NUMBER, FIELD(max_memory_mb), "512", .minimum = 1,
     .maximum = 1 << 24, .help = "Megabytes for each worker; the rest goes through files"},
    {"merge@time-budget", OPTION_TIME, FIELD(time_budget_ns), "60s", PERIOD_RANGE,
     .help = "After this long, the merge inside MPI_Finalize is left to sysprof-merge"},
    {"merge@keep-mpits", OPTION_SWITCH, FIELD(keep_spool), "no",
     .help = "Keep spool/ after a complete merge inside MPI_Finalize"},
    {"merge@overwrite", OPTION_SWITCH, FIELD(overwrite), "no",
     .help = "Replace the trace of an ended job, instead of using DIR.1"},
};
const size_t option_count = COUNT_OF(option_table);

const struct option_entry *option_find(const char *name)
{
    for (size_t i = 0; i < option_count; i++)
        if (strcmp(option_table[i].name, name) == 0)
            return &option_table[i];
    return NULL;
}

static void format_amount(const struct option_entry *option, int64_t amount, char *out, size_t size)
{
    if (option->type == OPTION_TIME)
        value_format_time(amount, out, size);
    else
        text_format(out, size, "%" PRId64, amount);
}

static bool set_amount(const struct option_entry *option, int64_t *field, const char *value,
                       struct failure *failure)
{
    int64_t amount;
    if (option->type == OPTION_TIME ? !value_parse_time(value, &amount, failure)
                                    : !value_parse_number(value, &amount, failure))
        return false;
    if (amount < option->minimum || amount > option->maximum) {
        bool low = amount < option->minimum;
        char bound[32];
        format_amount(option, low ? option->minimum : option->maximum, bound, sizeof bound);
        return fail(failure, "\"%s\" must be at %s %s", value, low ? "least" : "most", bound);
    }
    *field = amount;
    return true;
}

bool option_set(const struct option_entry *option, struct settings *settings, const char *value,
                struct failure *failure)
{
    void *field = (char *)settings + option->offset;
    switch (option->type) {
    case OPTION_SWITCH:
        return value_parse_switch(value, field, failure);
    case OPTION_KEYWORD:
        return value_parse_keyword(value, option->keywords, field, failure);
    case OPTION_TEXT:
        if (strlen(value) >= SETTING_TEXT_SIZE)
            return fail(failure, "the value is longer than %d bytes", SETTING_TEXT_SIZE - 1);
        return text_format(field, SETTING_TEXT_SIZE, "%s", value);
    default:
        return set_amount(option, field, value, failure);
    }
}

void option_format(const struct option_entry *option, const struct settings *settings,
                   char value[SETTING_TEXT_SIZE])
{
    const void *field = (const char *)settings + option->offset;
    switch (option->type) {
    case OPTION_SWITCH:
        text_format(value, SETTING_TEXT_SIZE, "%s", *(const bool *)field ? "yes" : "no");
        break;
    case OPTION_KEYWORD:
        value_format_keyword(*(const int64_t *)field, option->keywords, value, SETTING_TEXT_SIZE);
        break;
    case OPTION_TEXT:
        text_format(value, SETTING_TEXT_SIZE, "%s", (const char *)field);
        break;
    default:
        format_amount(option, *(const int64_t *)field, value, SETTING_TEXT_SIZE);
    }
}

void settings_set_defaults(struct settings *settings)
{
    struct failure never = {""};
    memset(settings, 0, sizeof *settings);
    for (size_t i = 0; i < option_count; i++)
        option_set(&option_table[i], settings, option_table[i].default_value, &never);
}

bool settings_set(struct settings *settings, const char *name, const char *value,
                  struct failure *failure)
{
    const struct option_entry *option = option_find(name);
    return option ? option_set(option, settings, value, failure)
                  : fail(failure, "unknown option %s", name);
}

void settings_encode(const struct settings *settings, byte_vec *out)
{
    char value[SETTING_TEXT_SIZE];
    bytes_put_number(out, option_count);
    for (size_t i = 0; i < option_count; i++) {
        option_format(&option_table[i], settings, value);
        bytes_put_text(out, option_table[i].name);
        bytes_put_text(out, value);
    }
}

void settings_decode(struct settings *settings, struct cursor *in)
{
    settings_set_defaults(settings);
    for (uint64_t left = cursor_number(in); left > 0 && !in->bad; left--) {
        struct failure skipped = {""};
        const char *name = cursor_text(in);
        settings_set(settings, name, cursor_text(in), &skipped);
    }
}
