/* The rank's own CPU and memory. */
#include "base/clock.h"
#include "base/kept_file.h"
#include "samplers/proc_text.h"
#include "samplers/sampler.h"

#include <fcntl.h>
#include <unistd.h>

static const struct metric cpu_metric = {
    "process.cpu_pct", "%",           "CPU time of all the rank's threads, where 100 is one core",
    SERIES_SYSTEM,     SCOPE_PROCESS, 0};
static const struct metric rss_metric = {
    "process.rss_bytes", "bytes", "The rank's resident memory", SERIES_SYSTEM, SCOPE_PROCESS, 0};

static struct {
    struct kept_file statm;
    uint32_t cpu_series, rss_series;
    uint64_t cpu_ns;
} process;

static int64_t open_process(const struct settings *settings)
{
    if (!settings->system_enabled)
        return 0;
    process.cpu_series = series_define(&cpu_metric, "");
    if (kept_file_open(&process.statm, "/proc/self/statm", O_RDONLY, 0))
        process.rss_series = series_define(&rss_metric, "");
    else
        sampler_report_unreadable("/proc/self/statm");
    return settings->system_period_ns;
}

static void sample_process(double elapsed_s)
{
    uint64_t cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (elapsed_s > 0)
        series_add(process.cpu_series,
                   100 * (double)(cpu_ns - process.cpu_ns) / NS_PER_S / elapsed_s);
    process.cpu_ns = cpu_ns;

    enum { SIZE, RESIDENT, FIELDS };
    char text[256];
    uint64_t pages[FIELDS];
    if (kept_file_read_text(&process.statm, text, sizeof text) &&
        proc_parse_numbers(text, pages, FIELDS) == FIELDS)
        series_add(process.rss_series, (double)pages[RESIDENT] * getpagesize());
}

static void close_process(void)
{
    kept_file_close(&process.statm);
}

const struct sampler process_sampler = {SCOPE_PROCESS, open_process, sample_process, close_process};
