/* On whom each unfinished rank waits, and whether the waiting can ever end. */
#ifndef SYSPROF_ANALYSIS_HANGS_H
#define SYSPROF_ANALYSIS_HANGS_H

#include "analysis/meetings.h"

typedef VEC(struct last_call) last_call_vec;

/* `open_calls` has each thread's last call if that was still waiting or polling, by rank. */
void hangs_explain(struct summary *summary, const last_call_vec *open_calls,
                   struct meetings *meetings);

#endif
