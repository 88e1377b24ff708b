/* Gathers delays into the cases that may become findings. */
#ifndef SYSPROF_ANALYSIS_SUSPECTS_H
#define SYSPROF_ANALYSIS_SUSPECTS_H

#include "analysis/causes.h"
#include "analysis/chains.h"

struct late_call {
    int64_t end_ns;
    float stretch_ns, direct_ns;
};

struct suspect {
    struct finding finding;
    uint32_t delay;   /* its greatest */
    bool is_marginal; /* it could be the noise of crowded cores */

    /* From the trail. */
    float *waited_ns; /* by rank */
    uint32_t *met;    /* by rank: how often it waited directly at that delay */
    VEC(struct late_call) calls;
    struct comparison comparison;
};

typedef VEC(struct suspect) suspect_vec;

/* Marks the delays that it takes. */
suspect_vec suspects_gather(const struct summary *summary, delay_vec *delays);

#endif
