#include "analysis/omissions.h"

#include "base/text.h"

#include <string.h>

enum { MAX_REASONS = 32 };

void omissions_see_gap(struct summary *summary, const Sysprof__Block *block,
                       const struct gap_row *gap)
{
    struct omission wanted = {.last_rank = UINT32_MAX}, *found = NULL;
    text_format(wanted.reason, sizeof wanted.reason, "%s", block->texts[gap->reason]);
    VEC_EACH (omission, summary->omissions)
        if (strcmp(omission->reason, wanted.reason) == 0)
            found = omission;
    if (!found && summary->omissions.count < MAX_REASONS && VEC_PUSH(summary->omissions, wanted))
        found = &VEC_LAST(summary->omissions);
    if (!found)
        return;
    int64_t end_ns = gap->duration_ns < 0 ? summary->end_ns : gap->begin_ns + gap->duration_ns;
    found->ns +=
        (double)MAX(0, MIN(end_ns, summary->end_ns) - MAX(gap->begin_ns, summary->begin_ns));
    found->ranks += found->last_rank != block->rank;
    found->last_rank = block->rank;
}

void omissions_conclude(struct summary *summary)
{
    double all_ns = (double)summary_runtime_ns(summary) * (double)summary->set->ranks.count;
    VEC_EACH (omission, summary->omissions) {
        if (omission->ns <= 0 || all_ns <= 0)
            continue;
        text_format(omission->warning, sizeof omission->warning,
                    "not recorded: %.3g%% of the ranks' time, on %u of %zu (%s); the figures are "
                    "of the rest",
                    100 * omission->ns / all_ns, omission->ranks, summary->set->ranks.count,
                    omission->reason);
        VEC_PUSH(summary->warnings, omission->warning);
    }
}
