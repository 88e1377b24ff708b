/* Pairs sends with receives at the receiver's worker: within a channel, the nth send that was
 * posted goes with the nth receive. */
#ifndef SYSPROF_MERGER_MATCHING_H
#define SYSPROF_MERGER_MATCHING_H

#include "merger/merge.h"

struct matching {
    struct merge *merge;
    struct endpoint_stream sends, receives;
    size_t next_wildcard;
};

/* For each rank in turn. It fills the draft's messages and late_senders. */
void match_rank(struct matching *matching, struct rank_entry *entry);

#endif
