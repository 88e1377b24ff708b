/* The frames of stacks. Like call sites, they get the job's numbers only after the scan. */
#ifndef SYSPROF_MERGER_FRAMES_H
#define SYSPROF_MERGER_FRAMES_H

#include "merger/rank_input.h"

struct stack {
    size_t count;
    uint32_t frames[SPOOL_MAX_FRAMES]; /* places in merge->site_keys */
};

/* Takes a frame's id, and rejects `in` if there is no such frame. */
void stack_take_frame(struct stack *stack, struct rank_input *input, struct cursor *in);

/* All the frames of a chain. False if it is not defined. */
bool stack_take_chain(struct stack *stack, struct rank_input *input, uint32_t id);

/* Shortens the draft by its frames, and returns them with the job's numbers. The caller frees them.
 */
uint32_t *frames_take_from_draft(const struct merge *merge, const struct stored_block *draft,
                                 struct cursor *bytes);

/* Adds the finished block to the index. */
void finish_block_with_frames(struct merge *merge, const struct stored_block *draft);

#endif
