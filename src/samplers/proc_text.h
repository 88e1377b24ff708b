/* Parsers for the text in /proc. They are apart from the samplers so that fixtures can test them.
 */
#ifndef SYSPROF_SAMPLERS_PROC_TEXT_H
#define SYSPROF_SAMPLERS_PROC_TEXT_H

#include <stdbool.h>
#include <stdint.h>

struct cpu_times {
    uint64_t busy, idle; /* in clock ticks; time stolen by a hypervisor is in neither */
};

struct disk_counts {
    char name[32];
    uint64_t reads, writes, bytes_read, bytes_written, busy_ms;
};

/* The first line of /proc/stat. */
bool proc_parse_cpu_times(const char *text, struct cpu_times *times);

/* A line such as "MemTotal: 123 kB". */
bool proc_parse_bytes(const char *text, const char *key, uint64_t *bytes);

/* One line of /proc/diskstats; moves *text on to the next. False at the end. */
bool proc_parse_next_disk(const char **text, struct disk_counts *counts);

/* Reads up to `count` numbers from the current line, and returns how many there were. */
int proc_parse_numbers(const char *text, uint64_t *numbers, int count);

#endif
