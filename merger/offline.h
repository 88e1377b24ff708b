/* Merging outside the job. */
#ifndef SYSPROF_MERGER_OFFLINE_H
#define SYSPROF_MERGER_OFFLINE_H

#include "merger/merger.h"

/* Where a field is 0 or NULL, the job's own setting holds. */
struct offline_request {
    const char *directory, *output_directory;
    struct transport *processes; /* to use in place of threads; all of them then call this */
    uint32_t workers;
    int64_t memory_mb;
    const char *synchronization;
    const char *compression; /* "yes" or "no" */
    bool keeps_intact_set, removes_spool;
    bool has_collectors; /* other processes are running merge_collect_only */
};

bool merge_offline(const struct offline_request *request, struct merge_result *result);

/* For a process that a launcher started, and that takes no part: brings its node's files home. */
void merge_collect_only(const char *directory);

#endif
