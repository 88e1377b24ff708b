/* The node's block devices. */
#include "base/file.h"
#include "base/kept_file.h"
#include "base/macros.h"
#include "base/text.h"
#include "runtime/runtime.h"
#include "samplers/proc_text.h"
#include "samplers/sampler.h"

#include <fcntl.h>
#include <string.h>

#define DISKSTATS "/proc/diskstats"

/* Those before BUSY add up to a total for the node. */
enum { READ_BYTES, WRITE_BYTES, READS, WRITES, BUSY, METRICS };

static const struct metric metrics[METRICS] = {
    {"disk.read_bytes_per_s", "bytes/s", "Data read from the disk", SERIES_DISK, SCOPE_NODE, 0},
    {"disk.write_bytes_per_s", "bytes/s", "Data written to the disk", SERIES_DISK, SCOPE_NODE, 0},
    {"disk.reads_per_s", "1/s", "Reads completed", SERIES_DISK, SCOPE_NODE, 0},
    {"disk.writes_per_s", "1/s", "Writes completed", SERIES_DISK, SCOPE_NODE, 0},
    {"disk.busy_pct", "%", "Share of the time with requests in flight", SERIES_DISK, SCOPE_NODE,
     100},
};

struct disk {
    struct disk_counts previous;
    uint32_t series[METRICS];
};

static struct {
    struct kept_file file;
    byte_vec text;
    VEC(struct disk) watched;
    uint32_t total_series[BUSY];
    bool has_total;
} disks;

static const char *read_diskstats(void)
{
    while (VEC_RESERVE(disks.text, 16384)) {
        char *text = (char *)disks.text.items;
        if (kept_file_read_text(&disks.file, text, disks.text.capacity))
            return text;
        if (strlen(text) + 1 < disks.text.capacity ||
            !VEC_RESERVE(disks.text, disks.text.capacity * 2))
            break;
    }
    return "";
}

/* Partitions, loop devices and RAID layers have no device of their own, and would count twice. */
static bool is_real_disk(const char *name)
{
    char directory[64];
    text_format(directory, sizeof directory, "/sys/block/%s", name);
    return file_exists(directory, "device");
}

static void watch(const struct disk_counts *counts)
{
    struct disk disk = {.previous = *counts};
    for (int i = 0; i < METRICS; i++)
        disk.series[i] = series_define(&metrics[i], counts->name);
    VEC_PUSH(disks.watched, disk);
}

static void watch_listed(const char *listed, size_t length, const char *text)
{
    char wanted[128];
    struct disk_counts counts;
    text_format(wanted, sizeof wanted, "%.*s", (int)length, listed);
    while (proc_parse_next_disk(&text, &counts)) {
        if (strcmp(counts.name, text_basename(wanted)) == 0) {
            watch(&counts);
            return;
        }
    }
    runtime_warn("the disk %s is not in " DISKSTATS, wanted);
}

static void close_disks(void)
{
    kept_file_close(&disks.file);
    VEC_FREE(disks.text);
    VEC_FREE(disks.watched);
}

static int64_t open_disks(const struct settings *settings)
{
    if (!settings->disk_enabled)
        return 0;
    if (!kept_file_open(&disks.file, DISKSTATS, O_RDONLY, 0)) {
        sampler_report_unreadable(DISKSTATS);
        return 0;
    }
    const char *text = read_diskstats(), *list = settings->disk_devices;
    struct disk_counts counts;
    /* A user's list may hold a disk and its partition, whose sum would mean nothing. */
    disks.has_total = !*list;
    while (!*list && proc_parse_next_disk(&text, &counts))
        if (is_real_disk(counts.name))
            watch(&counts);
    for (; *(list += strspn(list, ", ")); list += strcspn(list, ", "))
        watch_listed(list, strcspn(list, ", "), text);

    if (!disks.watched.count) {
        close_disks();
        return 0;
    }
    for (int i = 0; disks.has_total && i < BUSY; i++)
        disks.total_series[i] = series_define(&metrics[i], "");
    return settings->disk_period_ns;
}

/* False if a counter wrapped or was reset, which leaves the interval unknown. */
static bool compute_rates(const struct disk_counts *before, const struct disk_counts *now,
                          double elapsed_s, double rates[METRICS])
{
    const uint64_t from[] = {before->bytes_read, before->bytes_written, before->reads,
                             before->writes, before->busy_ms};
    const uint64_t to[] = {now->bytes_read, now->bytes_written, now->reads, now->writes,
                           now->busy_ms};
    for (int i = 0; i < METRICS; i++) {
        if (to[i] < from[i])
            return false;
        rates[i] = (double)(to[i] - from[i]) / elapsed_s;
    }
    rates[BUSY] = MIN(rates[BUSY] / 10, 100); /* the kernel counts it in whole ticks */
    return true;
}

static void sample_disks(double elapsed_s)
{
    const char *text = read_diskstats();
    struct disk_counts counts;
    double rates[METRICS], totals[BUSY] = {0};
    size_t measured = 0;
    while (proc_parse_next_disk(&text, &counts)) {
        VEC_EACH (disk, disks.watched) {
            if (strcmp(disk->previous.name, counts.name) != 0)
                continue;
            if (elapsed_s > 0 && compute_rates(&disk->previous, &counts, elapsed_s, rates)) {
                measured++;
                for (int i = 0; i < METRICS; i++)
                    series_add(disk->series[i], rates[i]);
                for (int i = 0; i < BUSY; i++)
                    totals[i] += rates[i];
            }
            disk->previous = counts;
        }
    }
    for (int i = 0; disks.has_total && measured == disks.watched.count && i < BUSY; i++)
        series_add(disks.total_series[i], totals[i]);
}

const struct sampler disk_sampler = {SCOPE_NODE, open_disks, sample_disks, close_disks};
