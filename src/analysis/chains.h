/* Traces each wait back, through the waits of the late rank, to the ranks that started it. */
#ifndef SYSPROF_ANALYSIS_CHAINS_H
#define SYSPROF_ANALYSIS_CHAINS_H

#include "analysis/trail.h"
#include "analysis/waits.h"

/* One rank's being late at one call site, and all the waiting that came of it. */
struct delay {
    uint32_t kind, site, rank;
    double lost_ns, direct_ns;
    double time_sum, time_squares; /* of when it happened, weighted by the loss */
    uint64_t waits;
    uint32_t usual_victim;
    double victims_lead_ns; /* how far that one leads the vote */
    size_t finding;         /* 1 + the place of the one that it belongs to, or 0 */
};

/* The first stands for the tracer's own writing. */
typedef VEC(struct delay) delay_vec;
enum { TRACERS_DELAY = 0 };

/* Empties the waits. */
delay_vec chains_follow(struct waits *waits, struct trail *trail);

#endif
