/* What one call set going, from its posting to its end. */
#ifndef SYSPROF_MERGER_OPERATION_H
#define SYSPROF_MERGER_OPERATION_H

#include "merger/timeline.h"

struct operation {
    const char *name;
    uint32_t traits;                   /* of the call that made it */
    const struct spool_object *object; /* its communicator */
    int32_t peer, tag;                 /* of a send */
    int32_t source, source_tag;        /* of a receive; either may be SPOOL_ANY */
    int64_t bytes;
    uint64_t sequence; /* of collectives that are numbered together */
    int64_t collective;
    uint32_t partitioned_number;
    bool is_active, cancel_was_asked;
    bool was_seen_done; /* by MPI_Request_get_status, which gave this */
    struct spool_envelope seen;

    /* Of the latest posting. */
    uint64_t order, site_key;
    struct call_ref posted_by;
    struct call_ref shown_in; /* the call whose record gets the sender and the size */
    int64_t posted_ns;
    int32_t waiting_thread;
};

/* Who ended an operation, and how. */
struct ending {
    enum endpoint_state state;
    const struct timeline *call; /* NULL if none ended it */
    struct spool_envelope envelope;
};

struct operation operation_of(const struct timeline *timeline);
void operation_post(struct operation *operation, const struct timeline *timeline, uint64_t order);

/* Hands its send and its receive on for matching, and notes what still waits for it. */
void operation_end(struct merge *merge, const struct rank_input *input, struct operation *operation,
                   struct ending ending);

/* For the call that started a persistent operation: what it sends, and to whom. */
void operation_show_start(struct merge *merge, const struct rank_input *input,
                          const struct operation *operation);

#endif
