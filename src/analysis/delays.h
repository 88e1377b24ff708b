/* Adds up who kept others waiting, and where. */
#ifndef SYSPROF_ANALYSIS_DELAYS_H
#define SYSPROF_ANALYSIS_DELAYS_H

#include "analysis/summary.h"
#include "base/map.h"

struct delay {
    enum finding_kind kind;
    uint32_t site, rank;
    double lost_ns;
    uint64_t waits;
};

struct delays {
    VEC(struct delay) list;
    struct map positions;
};

/* `wait_ns` is the part of the call's wait that lies within the run. */
void delays_add(struct delays *delays, const struct call_row *call, int64_t wait_ns);

/* Adds the findings, and frees the delays. */
void delays_conclude(struct delays *delays, struct summary *summary);

#endif
