/* Turns the records of a rank's probes into blocks. */
#ifndef SYSPROF_MERGER_PROBE_WRITER_H
#define SYSPROF_MERGER_PROBE_WRITER_H

#include "merger/frames.h"

enum { MAX_PROBE_COUNTERS = 64 };

/* A record with its labels looked up. A detail that it lacks is not in `present`. */
struct probe_event {
    int64_t slot;              /* of a region that was written in two parts */
    uint64_t ticks, end_ticks; /* the latter is 0 if there is no end */
    enum spool_category category;
    const char *name, *path, *device, *text;
    uint32_t present;
    uint64_t details[SINGLE_DETAILS];
    struct stack stack;
    size_t counter_count;
    struct probe_counter {
        const char *name;
        int64_t value, counted_ns;
    } counters[MAX_PROBE_COUNTERS];
};

static inline bool probe_event_has(const struct probe_event *event, enum spool_detail detail)
{
    return event->present >> detail & 1;
}

struct probe_writer {
    struct rank_input *input;
    struct block_writer regions, marks, stacks;
    VEC(struct user_series *) series;
    struct map series_by_name; /* by the address of its label */
    size_t held_samples;
};

struct probe_writer probe_writer_start(struct rank_input *input);
void probe_writer_add_region(struct probe_writer *writer, const struct probe_event *event);
void probe_writer_add_mark(struct probe_writer *writer, const struct probe_event *event);
void probe_writer_add_stack(struct probe_writer *writer, const struct probe_event *event);
void probe_writer_finish(struct probe_writer *writer);

#endif
