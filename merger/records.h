/* What the merger's phases pass on through sorters. Each record starts with its key. */
#ifndef SYSPROF_MERGER_RECORDS_H
#define SYSPROF_MERGER_RECORDS_H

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
    uint64_t tag; /* above 32 bits: which partitioned request it is, from 1 */
};

static inline uint32_t channel_to(const struct channel *channel)
{
    return (uint32_t)(channel->to_and_from >> 32);
}

/* For a receive whose status says nothing of its size. */
enum { BYTES_AS_SENT = -2 };

enum endpoint_state {
    ENDPOINT_DONE,
    ENDPOINT_FREED,   /* it went on after its request was freed */
    ENDPOINT_PENDING, /* it never completed */
    ENDPOINT_PROBE,   /* it looks at the next message, and leaves it */
};

/* One side of a message. */
struct endpoint {
    struct channel channel;
    uint64_t order; /* of posting, within its rank */
    int64_t post_id;
    int64_t time_ns; /* when a send began, or a receive completed */
    int64_t bytes;
    union {
        uint64_t site_key; /* a send's */
        struct {
            int64_t done_id;       /* the call that completed a receive */
            int64_t wait_begin_ns; /* when it began to block, or UNKNOWN */
        };
    };
    int32_t post_thread, done_thread;
    int32_t waiting_thread; /* whose last call waits for this, or UNKNOWN */
    enum endpoint_state state;
};
enum { ENDPOINT_KEY_WORDS = 4 };

/* One rank's entry into a collective, and the call in which it waited for its end. */
struct arrival {
    uint64_t sequence, number, begin_ns, rank;
    int64_t wait_begin_ns, end_ns, id;
    uint64_t site_key;
    int32_t thread;
    int32_t source; /* the root, if the data come from there; else UNKNOWN */
};
enum { ARRIVAL_KEY_WORDS = 4 };

enum patch_kind {
    PATCH_SENT,
    PATCH_RECEIVED,
    PATCH_LATE_SENDER,
    PATCH_LATE_ARRIVAL,
    PATCH_NUMBERED
};

/* What is learnt about a call only later, or on another rank. */
struct patch {
    uint64_t rank_and_thread, id, kind;
    union {
        struct {
            int64_t comm, bytes;
            int32_t peer, tag;
        };
        struct {
            int64_t wait_ns, late_rank;
            uint64_t late_site_key;
        };
        int64_t collective;
    };
};
enum { PATCH_KEY_WORDS = 3 };

struct sorted_message {
    uint64_t to, time_ns, order;
    struct message_row row;
};
enum { MESSAGE_KEY_WORDS = 3 };

#endif
