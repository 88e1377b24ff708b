/* Finds ranks that share a core, and memory near its limit. */
#ifndef SYSPROF_ANALYSIS_RESOURCES_H
#define SYSPROF_ANALYSIS_RESOURCES_H

#include "analysis/summary.h"
#include "analysis/usage.h"

/* The thread whose usage is being read. */
struct core_waits {
    uint32_t rank, thread;
    struct usage_reader reader;
    double preempted_ns;
};

void resources_see_usage(struct core_waits *cores, struct summary *summary,
                         const struct set_block *block);

/* Adds the findings, and marks the crowded ranks. */
void resources_explain(struct summary *summary);

#endif
