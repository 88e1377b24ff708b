#include "merger/frames.h"

#include "base/hash.h"
#include "base/memory.h"
#include "merger/sites.h"

static int32_t claim(struct rank_input *input, const struct spool_frame *frame)
{
    static const struct spool_function no_function = {.name = ""};
    long module = spool_definitions_find(&input->definitions, SPOOL_MODULE, frame->module);
    struct spool_signature signature = {
        .function = &no_function,
        .module = module < 0 ? NULL : &input->definitions.modules.items[module],
        .offset = frame->offset};
    uint64_t key = hash_add(module < 0 ? 0 : input->module_keys[module], frame->offset);
    return sites_claim(input->merge, key | 1, &signature);
}

void stack_take_frame(struct stack *stack, struct rank_input *input, struct cursor *in)
{
    long frame = spool_definitions_find(&input->definitions, SPOOL_FRAME, cursor_number(in));
    int32_t place = frame < 0 ? UNKNOWN : claim(input, &input->definitions.frames.items[frame]);
    if (place == UNKNOWN || stack->count == SPOOL_MAX_FRAMES)
        cursor_reject(in);
    else
        stack->frames[stack->count++] = (uint32_t)place;
}

bool stack_take_chain(struct stack *stack, struct rank_input *input, uint32_t id)
{
    const struct spool_definitions *definitions = &input->definitions;
    long place = spool_definitions_find(definitions, SPOOL_CHAIN, id);
    if (place < 0)
        return false;
    const struct spool_chain *chain = &definitions->chains.items[place];
    struct cursor in = cursor_over(definitions->chain_bytes.items + chain->start, chain->size);
    for (stack->count = 0; cursor_has_more(&in);)
        stack_take_frame(stack, input, &in);
    return !in.bad;
}

uint32_t *frames_take_from_draft(const struct merge *merge, const struct stored_block *draft,
                                 struct cursor *bytes)
{
    size_t count = draft->frame_count;
    if (!count || !bytes->end)
        return NULL;
    uint32_t *frames = memory_resize(NULL, count, sizeof *frames);
    bytes->end -= count * sizeof *frames;
    if (!frames)
        return NULL;
    memcpy(frames, bytes->end, count * sizeof *frames);
    for (size_t start = 0; start < count; start += 1 + frames[start])
        for (size_t i = start + 1; i <= start + frames[start]; i++)
            frames[i] = (uint32_t)site_number(merge, merge->site_keys.items[frames[i]]);
    return frames;
}

void finish_block_with_frames(struct merge *merge, const struct stored_block *draft)
{
    struct block_store *store = &merge->blocks;
    if (!block_store_fetch(store, (uint64_t)draft->entry.offset, (size_t)draft->entry.size))
        return;
    byte_vec drafted = store->packet;
    store->packet = (byte_vec){0};
    struct cursor packet = cursor_over(drafted.items, (size_t)draft->entry.size);
    uint32_t *frames = frames_take_from_draft(merge, draft, &packet);
    if (frames && columns_put_with_frames(&store->packet, packet, frames, draft->frame_count))
        block_store_add(store, *draft);
    memory_free(frames);
    VEC_FREE(drafted);
}
