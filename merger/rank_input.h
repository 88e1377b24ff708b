/* A rank while it is being read. A worker has one open at a time. */
#ifndef SYSPROF_MERGER_RANK_INPUT_H
#define SYSPROF_MERGER_RANK_INPUT_H

#include "merger/merge.h"
#include "spool/definitions.h"

struct rank_input {
    struct merge *merge;
    struct rank_entry *entry;
    uint32_t rank;
    struct spool_reader reader;
    struct spool_definitions definitions;
    VEC(uint32_t) threads;
    VEC(uint32_t) total_streams;           /* in which threads went on at the disk's limit */
    struct map call_counts;                /* of each thread before that */
    uint64_t *function_keys, *module_keys; /* beside the definitions */

    int64_t kept_from_ns; /* calls that ended before this count as overwritten, or it is 0 */

    struct map call_writers; /* of the threads that are open */
    struct call_writer *current_writer;
};

/* As the survey saw it. Close it whether or not that works. */
bool rank_input_open(struct rank_input *input, struct merge *merge, struct rank_entry *entry);
void rank_input_close(struct rank_input *input);

ALWAYS_INLINE int64_t rank_time(const struct rank_input *input, uint64_t ticks)
{
    return rank_clock_apply(&input->entry->clock, ticks);
}

/* Whether the rank went on after its records end. */
static inline bool rank_records_end_early(const struct rank_input *input)
{
    return input->reader.header.status.loss_errno || input->reader.is_cut_short;
}

/* The job's number for an object of that kind, or UNKNOWN. */
int32_t object_number(const struct rank_input *input, const struct spool_object *object,
                      enum spool_object_kind kind);

/* The world rank that `peer` means on `object`, or UNKNOWN. */
int32_t object_peer(const struct rank_input *input, const struct spool_object *object,
                    int32_t peer);

/* The object that holds its groups. */
static inline const struct spool_object *object_members(const struct rank_input *input,
                                                        const struct spool_object *object)
{
    return &input->definitions.objects.items[object->members_index];
}

#endif
