/* Follows one rank's requests and numbers its collectives. */
#ifndef SYSPROF_MERGER_TRACKER_H
#define SYSPROF_MERGER_TRACKER_H

#include "merger/handles.h"
#include "spool/digest.h"

struct tracker {
    struct rank_input *input;
    struct handles requests, probed_messages;
    struct map counts;         /* of collectives, and of partitioned requests */
    struct map file_sequences; /* by object */
    uint64_t postings;
};

/* Calls must come in an order in which no handle is made before its last use has begun. */
void tracker_follow(struct tracker *tracker, const struct timeline *timeline);

/* Before any call: what a thread had done in the part of its ring that was overwritten. */
void tracker_add_tally(struct tracker *tracker, const struct digest_tally *tally);

/* In place of tracker_follow, for a call that stands for a stretch of a pause. */
void tracker_take_summary(struct tracker *tracker, const struct timeline *timeline,
                          const struct digest *summary);

/* The thread ended while it waited for the request. */
void tracker_mark_awaited(struct tracker *tracker, int32_t thread, uint64_t handle);

void tracker_finish(struct tracker *tracker);

#endif
