/* The waits with their blame, written forwards and read backwards, through a scratch file if need
 * be. */
#ifndef SYSPROF_ANALYSIS_TRAIL_H
#define SYSPROF_ANALYSIS_TRAIL_H

#include "base/log.h"
#include "base/vec.h"

#include <stdint.h>

struct trail_step {
    int64_t end_ns;
    float wait_ns;
    float stretch_ns;         /* before the end: since the two ranks last met */
    float direct_ns;          /* the part that the late rank started, at this call */
    uint32_t rank, late_rank; /* the same while the tracer writes */
    uint32_t delay;           /* that this call would start */
    uint32_t main_delay;      /* that has the most blame */
};

struct trail {
    VEC(struct trail_step) held;
    uint64_t stored_bytes;
    int fd; /* -1 at first */
    struct failure *failure;
};

void trail_push(struct trail *trail, const struct trail_step *step);

/* NULL once it is empty. */
const struct trail_step *trail_pop(struct trail *trail);
void trail_free(struct trail *trail);

#endif
