/* The chain of work that set the length of the run: backwards from its end, it goes over to the
 * late rank at each wait. */
#ifndef SYSPROF_ANALYSIS_CRITICAL_PATH_H
#define SYSPROF_ANALYSIS_CRITICAL_PATH_H

#include "analysis/trail.h"
#include "analysis/waits.h"

struct path_walk {
    struct summary *summary;
    struct sorter segments;
    uint32_t rank;
    int64_t time_ns;
    double tracer_ns;
};

struct path_walk path_walk_start(struct summary *summary, struct failure *failure);

/* For each step of the trail, latest first. */
void path_walk_step(struct path_walk *walk, const struct trail_step *step);

/* Fills in the summary's path, and frees the walk. */
void path_walk_conclude(struct path_walk *walk);

#endif
