/* The export formats, one file each, and the choice of what they write. */
#ifndef SYSPROF_EXPORT_EXPORT_H
#define SYSPROF_EXPORT_EXPORT_H

#include "proto/set_reader.h"

#include <stdio.h>

struct rank_range {
    int64_t first, last;
};

struct selection {
    VEC(struct rank_range) ranks; /* empty for all */
    int64_t from_ns, to_ns;
};

static inline bool selection_has_rank(const struct selection *selection, int64_t rank)
{
    VEC_EACH (range, selection->ranks)
        if (rank >= range->first && rank <= range->last)
            return true;
    return !selection->ranks.count;
}

/* An UNKNOWN end runs on for ever. */
static inline bool selection_overlaps(const struct selection *selection, int64_t begin_ns,
                                      int64_t end_ns)
{
    return begin_ns <= selection->to_ns && (end_ns < 0 || end_ns >= selection->from_ns);
}

void export_jsonl(struct set_reader *set, const struct selection *selection, FILE *out);

#endif
