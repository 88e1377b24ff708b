/* What the merger's phases pass on through sorters. Each record starts with its key. */
#ifndef SYSPROF_MERGER_RECORDS_H
#define SYSPROF_MERGER_RECORDS_H

#include "base/macros.h"
#include "proto/rows.h"

#include <stdbool.h>

/* The id is UNKNOWN for a call that was made during a pause. */
struct call_ref {
    int32_t thread;
    int64_t id;
};

static inline uint64_t key_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* MPI keeps the order of the messages in one channel. */
struct channel {
    uint64_t to_and_from;
    uint64_t comm;
    uint64_t tag; /* or its class; above 32 bits: which partitioned request it is, from 1 */
};

static inline uint32_t channel_to(const struct channel *channel)
{
    return (uint32_t)(channel->to_and_from >> 32);
}

static inline bool channels_match(const struct channel *left, const struct channel *right)
{
    return !((left->to_and_from ^ right->to_and_from) | (left->comm ^ right->comm) |
             (left->tag ^ right->tag));
}

/* For a receive whose status says nothing of its size. */
enum { BYTES_AS_SENT = -2 };

enum endpoint_state {
    ENDPOINT_DONE,
    ENDPOINT_FREED,    /* it went on after its request was freed */
    ENDPOINT_PENDING,  /* it never completed */
    ENDPOINT_DROPPED,  /* it stands for `bytes` overwritten ones, whose tags' marks sum to `time_ns`
                        */
    ENDPOINT_REPEATED, /* it stands for `bytes` alike, which were made during a pause */
    ENDPOINT_PROBE,    /* it looks at the next message, and leaves it */
};

/* One side of a message. */
struct endpoint {
    struct channel channel;
    uint64_t order; /* of posting, within its rank */
    int64_t post_id;
    int64_t time_ns; /* when a send began, or a receive completed */
    int64_t bytes;
    uint64_t site_key;      /* of its posting */
    uint64_t done_site_key; /* of the call that completed it */
    int64_t done_id;        /* the call that completed a receive, or that a send may have held up */
    int64_t wait_begin_ns;  /* when it began to block, or UNKNOWN */
    int64_t polling_rows;   /* how many rows before done_id that was */
    int64_t span_ns; /* from its posting to its completion; 0 for a send that held up nobody */
    int64_t tag;
    int32_t post_thread, done_thread;
    int32_t waiting_thread; /* whose last call waits for this, or UNKNOWN */
    enum endpoint_state state;
};

/* Some endpoints of one channel follow, packed in their order. */
struct bundle {
    struct channel channel;
    uint64_t first_order, clock, payload_size;
};
enum { BUNDLE_KEY_WORDS = 4 };

/* What MPI promises of a member's place in time. */
enum arrival_role {
    ROLE_FREE,
    ROLE_HOLDS_ALL, /* nobody leaves before everybody has come */
    ROLE_ROOT,
    ROLE_AWAITS_ROOT,
    ROLE_FEEDS_ROOT,
};

/* One rank's entry into a collective, and the call in which it waited for its end. */
struct arrival {
    uint64_t sequence, number;
    int64_t begin_ns, wait_begin_ns, end_ns, id;
    uint64_t site_key, wait_site_key, members;
    uint32_t rank;
    int32_t thread;
    int32_t source; /* the root, if the data come from there; else UNKNOWN */
    uint32_t clock : 29, role : 3;
};
enum { ARRIVAL_KEY_WORDS = 2 };

/* What a call sent or received, where that is learnt only from a later call. */
struct transfer {
    int64_t bytes;
    int32_t comm, peer, tag;
};

struct lateness {
    int64_t wait_ns, rank;
    uint64_t site_key;
};

enum patch_kind {
    PATCH_SENT,
    PATCH_RECEIVED,
    PATCH_LATE_SENDER,
    PATCH_LATE_ARRIVAL,
    PATCH_LATE_RECEIVER,
    PATCH_KINDS
};

/* What is learnt about a call after its block was drafted. */
struct patch {
    uint64_t rank_and_thread;
    uint64_t id_and_kind;
    union {
        struct transfer transfer;
        struct lateness lateness;
    };
};
enum { PATCH_KEY_WORDS = 2 };

static inline void patch_address(struct patch *patch, uint32_t rank, struct call_ref call,
                                 enum patch_kind kind)
{
    patch->rank_and_thread = key_pair(rank, (uint32_t)call.thread);
    patch->id_and_kind = (uint64_t)call.id * PATCH_KINDS + kind;
}

static inline bool lateness_is_real(struct lateness lateness, uint32_t rank, struct call_ref call)
{
    return lateness.wait_ns > 0 && lateness.site_key && lateness.rank != rank && call.id != UNKNOWN;
}

/* Whether a call that was blocked from `since_ns` ended so soon after `came_ns` that it must have
 * waited for that. */
static inline bool was_released_by(int64_t since_ns, int64_t came_ns, int64_t end_ns)
{
    return came_ns > since_ns && came_ns <= end_ns && end_ns - came_ns < (came_ns - since_ns) / 2;
}

/* Whether most of that call's wait lay after its partner had posted, and before it awaited. */
static inline bool was_held_until_awaited(int64_t since_ns, int64_t posted_ns, int64_t awaited_ns,
                                          int64_t end_ns)
{
    return was_released_by(MAX(since_ns, posted_ns), awaited_ns, end_ns) &&
           awaited_ns - posted_ns > posted_ns - since_ns;
}

struct sorted_message {
    uint64_t time_ns;
    struct message_row row;
};
enum { MESSAGE_KEY_WORDS = 1 };

#endif
