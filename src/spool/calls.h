/* One thread's stream, decoded into whole calls in the order in which they began. */
#ifndef SYSPROF_SPOOL_CALLS_H
#define SYSPROF_SPOOL_CALLS_H

#include "spool/definitions.h"

/* Stands for a function whose definition is lost. */
extern const struct spool_function spool_unknown_function;

struct spool_signature {
    const struct spool_function *function;
    const struct spool_module *module; /* NULL for code in no file */
    const struct spool_object *object; /* NULL if there is none, or it was never described */
    uint64_t offset;
    int32_t peer, tag;
    uint32_t function_id, module_id, object_id;
    uint32_t serial; /* differs from those of the last billions that were read, and is never 0 */
    bool hidden;     /* made during a pause, and kept only so that messages pair rightly */
};

struct spool_envelope {
    int32_t source, tag;
    int64_t bytes; /* -1 if unknown */
};

/* What a call did to a request. */
struct spool_request {
    uint64_t handle;
    enum spool_outcome outcome;
    struct spool_envelope envelope;
};

struct spool_call {
    struct spool_signature signature;
    uint64_t begin_ticks, end_ticks;
    uint64_t count, inside_ticks; /* the latter for folded polls */
    int64_t bytes;                /* -1 if unknown */
    uint64_t request, message;
    struct spool_envelope received;
    int32_t posted_source, posted_tag; /* the receiving half of a send-receive */
    const struct spool_object *created;
    uint32_t
        later_collectives; /* of a restored one: those on its object that were counted after it */
    uint32_t first_request, request_count; /* these and the rest start as 0 */
    uint32_t callers;                      /* a chain's id */
    uint16_t counts_start, counts_end;     /* the fields of its Counts record, in calls->counts */
    uint8_t depth;
    bool returned, failed, folded, interleaved;
    bool abandoned; /* it was left by longjmp or an exception */
    bool
        is_restored; /* from a digest, so it has no time, and its place in the order is not known */
    bool is_summary; /* it stands for a stretch of a pause, whose digest is in calls->summary */
    bool has_request, has_message, has_received, has_posted;
};

struct spool_usage {
    uint64_t ticks;
    uint64_t totals[USAGE_FIELDS];
};

struct spool_span {
    uint64_t begin_ticks, end_ticks;
};

struct spool_calls {
    struct spool_pieces pieces;
    const struct spool_definitions *definitions; /* NULL in the process that records */
    const struct spool_function *(*find_function)(uint32_t id);
    struct cursor piece;
    struct spool_signature *signatures;
    uint64_t ticks, handle;
    uint32_t serial;
    struct spool_request handles[SPOOL_HANDLE_SLOTS];
    bool lost_track, after_loss, finished;

    /* A call with others inside it waits here for its end. */
    VEC(struct spool_call) queue;
    size_t queue_head;
    long open[SPOOL_MAX_DEPTH]; /* positions in the queue; -1 for a call that was given up */
    unsigned depth;
    struct spool_call orphan; /* takes the details of a call that was given up */
    VEC(struct spool_request) requests;
    struct cursor summary;
    byte_vec counts;
    uint16_t poll_counts_ends[SPOOL_MAX_POLLS]; /* a run's come before its own record */
    unsigned poll_counts;

    /* The caller empties these as it likes. A loss that runs to the end has end_ticks 0. */
    VEC(struct spool_usage) usages;
    VEC(struct spool_span) flushes;
    VEC(struct spool_span) losses;

    /* Once the calls have run out: the requests of the last Wait or Test. */
    VEC(uint64_t) awaited;
    bool awaited_is_known;
};

void spool_calls_open(struct spool_calls *calls, struct spool_reader *reader,
                      const struct spool_definitions *definitions, uint32_t stream);

/* In the process that records. Each piece that is fed must be read out before the next. */
bool spool_calls_open_fed(struct spool_calls *calls,
                          const struct spool_function *(*find_function)(uint32_t id));
void spool_calls_feed(struct spool_calls *calls, struct cursor piece);

/* Whether the stream's start is gone, or lies in another stream. */
bool spool_calls_begin_with_digest(const struct spool_calls *calls);

/* First of all, for such a stream: the digest of what is gone. It lasts until a call
 * is asked for. calls->ticks is then the time at which the rest begins. */
struct cursor spool_calls_take_digest(struct spool_calls *calls);

struct spool_signature spool_calls_resolve(struct spool_calls *calls, const struct spool_poll *raw);

/* Adds a hidden call that made a request, and those that started and cancelled it, before the rest.
 */
void spool_calls_restore(struct spool_calls *calls, const struct spool_call *made, bool was_started,
                         bool was_cancelled);

/* NULL at the end. The call and its requests last until the next one is asked for. */
const struct spool_call *spool_calls_next(struct spool_calls *calls);

void spool_calls_close(struct spool_calls *calls);

#endif
