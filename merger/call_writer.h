/* Writes one thread's calls in two steps. The scan drafts each block, with its times encoded. Once
 * the ranks have been compared, the draft gets its waits and the job's numbers for its sites. */
#ifndef SYSPROF_MERGER_CALL_WRITER_H
#define SYSPROF_MERGER_CALL_WRITER_H

#include "merger/timeline.h"

struct draft_row {
    int64_t begin_ns, duration_ns;
    struct call_shape shape;
};

/* The sparse columns of a row that has any. */
struct rare_values {
    int64_t row, polls, inside_ns, collective, callers;
};

#define CALL_COLUMN(name) (offsetof(struct call_row, name) / sizeof(cell))

/* In the scratch file, the shapes follow it, then each row's shape, the columns, the counts, the
 * texts and the frames. */
struct draft_head {
    uint64_t first_row, rows, shapes, column_bytes, counts;
};

struct call_writer {
    struct block_writer calls, usage, flushes;
    VEC(struct rare_values) rare;
};

void call_writer_start(struct call_writer *writer, struct rank_input *input, uint32_t thread);

/* Takes the timeline's current call, and whatever lay before it. */
void call_writer_add(struct call_writer *writer, struct timeline *timeline);
void call_writer_finish(struct call_writer *writer, struct timeline *timeline);

/* For the call that was added last. */
void call_writer_set_collective(struct call_writer *writer, int64_t collective);

/* NULL unless the call is in the block that this writer is filling. */
static inline struct call_shape *call_writer_shape_of(const struct call_writer *writer,
                                                      struct call_ref call)
{
    if (!writer || writer->calls.block.thread != (uint32_t)call.thread)
        return NULL;
    struct draft_row *rows = (struct draft_row *)writer->calls.rows.items;
    uint64_t place = (uint64_t)call.id - writer->calls.block.first_row;
    bool is_held = place < BLOCK_MAX_ROWS && place * sizeof *rows < writer->calls.rows.count;
    return is_held ? &rows[place].shape : NULL;
}

void call_add_distant_transfer(struct rank_input *input, struct call_ref call, enum patch_kind kind,
                               const struct transfer *transfer);

/* For any call of the rank so far. */
ALWAYS_INLINE void call_add_transfer(struct rank_input *input, struct call_ref call,
                                     enum patch_kind kind, struct transfer transfer)
{
    if (call.id == UNKNOWN)
        return;
    struct call_shape *shape = call_writer_shape_of(input->current_writer, call);
    if (LIKELY(shape))
        call_shape_add_transfer(shape, kind, transfer);
    else
        call_add_distant_transfer(
            input, call, kind,
            &(struct transfer){transfer.bytes, transfer.comm, transfer.peer, transfer.tag});
}

/* Adds the finished block to the index. Blocks must come by rank, thread and id. */
void finish_call_block(struct merge *merge, const struct stored_block *draft);

#endif
