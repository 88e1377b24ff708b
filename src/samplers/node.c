/* The whole node's CPU and memory. */
#include "base/kept_file.h"
#include "samplers/proc_text.h"
#include "samplers/sampler.h"

#include <fcntl.h>

static const struct metric busy_metric = {
    "node.cpu.busy_pct", "%",        "Share of all the node's CPU time that was not idle",
    SERIES_SYSTEM,       SCOPE_NODE, 100};

static struct {
    struct kept_file stat, meminfo;
    uint32_t busy_series, memory_series;
    struct cpu_times previous;
} node;

/* Only the start of each file is wanted, and /proc/stat is long on a large node. */
static void read_start(struct kept_file *file, char text[512])
{
    kept_file_read_text(file, text, 512);
}

static void open_memory(void)
{
    char text[512];
    uint64_t total;
    if (!kept_file_open(&node.meminfo, "/proc/meminfo", O_RDONLY, 0)) {
        sampler_report_unreadable("/proc/meminfo");
        return;
    }
    read_start(&node.meminfo, text);
    if (!proc_parse_bytes(text, "MemTotal", &total))
        return;
    const struct metric metric = {"node.memory.used_bytes",
                                  "bytes",
                                  "The node's memory that is not available to new work",
                                  SERIES_SYSTEM,
                                  SCOPE_NODE,
                                  (double)total};
    node.memory_series = series_define(&metric, "");
}

static int64_t open_node(const struct settings *settings)
{
    if (!settings->system_enabled)
        return 0;
    if (kept_file_open(&node.stat, "/proc/stat", O_RDONLY, 0))
        node.busy_series = series_define(&busy_metric, "");
    else
        sampler_report_unreadable("/proc/stat");
    open_memory();
    return settings->system_period_ns;
}

static void sample_cpu(void)
{
    char text[512];
    struct cpu_times now;
    read_start(&node.stat, text);
    if (!proc_parse_cpu_times(text, &now))
        return;
    bool has_previous = node.previous.busy + node.previous.idle > 0;
    /* The kernel's idle time can step backwards, and a short interval may hold no tick. */
    if (has_previous && now.busy >= node.previous.busy && now.idle >= node.previous.idle) {
        double busy = (double)(now.busy - node.previous.busy);
        double total = busy + (double)(now.idle - node.previous.idle);
        if (total > 0)
            series_add(node.busy_series, 100 * busy / total);
    }
    node.previous = now;
}

static void sample_node(double elapsed_s)
{
    (void)elapsed_s;
    char text[512];
    uint64_t total, available;
    sample_cpu();
    read_start(&node.meminfo, text);
    if (node.memory_series && proc_parse_bytes(text, "MemTotal", &total) &&
        proc_parse_bytes(text, "MemAvailable", &available) && available <= total)
        series_add(node.memory_series, (double)(total - available));
}

static void close_node(void)
{
    kept_file_close(&node.stat);
    kept_file_close(&node.meminfo);
}

const struct sampler node_sampler = {SCOPE_NODE, open_node, sample_node, close_node};
