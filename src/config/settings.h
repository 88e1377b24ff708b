/* Everything that a user can set. The table in options.c names each field. */
#ifndef SYSPROF_CONFIG_SETTINGS_H
#define SYSPROF_CONFIG_SETTINGS_H

#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum clock_choice { CLOCK_CHOICE_AUTO, CLOCK_CHOICE_TSC, CLOCK_CHOICE_MONOTONIC };
enum sync_mode { SYNC_NODE, SYNC_TASK, SYNC_NO };

/* An option is a bool, an int64_t (numbers, nanoseconds and keywords), or a text of this size. */
enum { SETTING_TEXT_SIZE = PATH_MAX };

struct settings {
    bool enabled;
    bool mpi_enabled;
    int64_t clock; /* enum clock_choice */

    char trace_directory[SETTING_TEXT_SIZE];
    char final_directory[SETTING_TEXT_SIZE];
    char temporal_directory[SETTING_TEXT_SIZE];
    char trace_prefix[SETTING_TEXT_SIZE];
    int64_t buffer_events;
    int64_t flush_period_ns;

    bool system_enabled;
    int64_t system_period_ns;
    bool disk_enabled;
    int64_t disk_period_ns;
    char disk_devices[SETTING_TEXT_SIZE];

    bool others_enabled, signals_enabled;
    bool watch_signal[NSIG];

    bool merge_enabled;
    int64_t synchronization; /* enum sync_mode */
    int64_t tree_fan_out;
    int64_t max_memory_mb;
    int64_t time_budget_ns;
    bool keep_spool;
    bool overwrite;
};

#endif
