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

struct matcher {
    struct merge *merge;
    struct rank_entry *entry;
    uint32_t rank;
    struct endpoint *wildcards, *wildcards_end; /* this rank's */
    struct map next_wildcards;  /* by pattern: 1 + the place of the first that is free */
    struct map first_wildcards; /* and of the first of all, if some calls are unknown */
    bool is_in_doubt, lacks_sends, left_unpaired;

    /* Of the last pair. */
    struct channel channel;
    uint64_t receive_order;
    int32_t send_thread, receive_thread;
    bool has_many_threads; /* in its channel, so that the order there is a guess */
};

/* The outcomes. `clock` is the sender's. */
void settle_pair(struct matcher *matcher, const struct endpoint *send, uint32_t clock,
                 const struct endpoint *receive);
void settle_send(struct matcher *matcher, const struct endpoint *send);
void settle_receive(struct matcher *matcher, const struct endpoint *receive, bool has_partner);

/* For one whose partner may well exist, but cannot be told. */
void settle_unknown(struct matcher *matcher, const struct endpoint *endpoint, bool is_send);

/* Settles a whole channel that is a class of tags. */
void match_class(struct matching *matching, struct matcher *matcher, struct channel channel);

/* For each rank in turn. It fills the draft's messages and late_peers. */
void match_rank(struct matching *matching, struct rank_entry *entry);

#endif
