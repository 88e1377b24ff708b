/* The arithmetic of putting every rank's ticks on one clock. */
#ifndef SYSPROF_MERGER_CLOCK_FIT_H
#define SYSPROF_MERGER_CLOCK_FIT_H

#include "base/clock.h"
#include "config/settings.h"
#include "spool/definitions.h"

/* y = y0 + slope * (x - x0). The integers keep nanoseconds exact far from the origin. */
struct line {
    int64_t x0, y0;
    double slope;
};

enum clock_method { CLOCK_UNCHANGED, CLOCK_PROBED, CLOCK_BY_WALL };

struct rank_clock {
    struct line to_cycles; /* from the rank's monotonic readings, if it counts cycles */
    struct line to_local;  /* from there to its node's monotonic clock */
    struct line to_job;
    int64_t origin_ns;
    int64_t error_ns; /* half the best round trips, summed along the tree of probes */
    enum clock_method method;
    bool uses_cycles;
};

/* What one rank's spool says about its clock. */
struct clock_evidence {
    bool present, uses_cycles;
    uint32_t node;
    uint64_t boot_id, first_ticks;
    struct clock_anchor first_anchor, last_anchor;
    uint32_t probe_count;
    struct spool_probe probes[2]; /* the first and the last */
};

/* Fills one clock for each rank. Returns the wall-clock time of the job's first record. */
uint64_t clock_fit_job(const struct clock_evidence *ranks, size_t count, size_t nodes,
                       enum sync_mode mode, struct rank_clock *clocks);

/* Nanoseconds since the job's first record. */
int64_t rank_clock_apply(const struct rank_clock *clock, uint64_t ticks);

#endif
