/* One thread's calls on the job's clock, with their ids. Both passes over a rank read through
 * this, so they see the same calls and times. */
#ifndef SYSPROF_MERGER_TIMELINE_H
#define SYSPROF_MERGER_TIMELINE_H

#include "merger/merge.h"
#include "spool/calls.h"

struct timeline {
    struct rank_input *input;
    struct spool_calls calls;
    int64_t next_id, floor_ns, inner_floor_ns;

    /* The current call. */
    const struct spool_call *call;
    uint32_t traits;
    struct call_ref ref;
    int64_t begin_ns, end_ns; /* the end is UNKNOWN if it never returned */
};

void timeline_open(struct timeline *timeline, struct rank_input *input, uint32_t thread);
bool timeline_advance(struct timeline *timeline);
void timeline_close(struct timeline *timeline);

/* The same for one call site on every rank, and never 0. */
uint64_t timeline_site_key(const struct timeline *timeline);

bool rank_is_running(const struct rank_input *input);

/* Whether the rank went on after its records end. */
bool rank_records_end_early(const struct rank_input *input);

/* The job's number for an object of that kind, or UNKNOWN. */
int64_t object_number(const struct rank_input *input, const struct spool_object *object,
                      enum spool_object_kind kind);

/* The world rank that `peer` means on `object`, or UNKNOWN. */
int32_t object_peer(const struct rank_input *input, const struct spool_object *object,
                    int32_t peer);

/* How many ranks take part, on both sides. */
uint32_t object_size(const struct rank_input *input, const struct spool_object *object);

#endif
