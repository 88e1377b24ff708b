/* Replaces a worker's finished blocks with compressed ones. */
#include "merger/merge.h"

#include "proto/column_reader.h"
#include "proto/compression.h"
#include "proto/time_coder.h"

/* One of the current rank's blocks of calls. They come by thread and id. */
struct call_block {
    int64_t thread, first_row, end_row;
    size_t place;
    size_t used_by; /* the place of the last block of messages that refers to it */
};

struct pass {
    struct merge *merge;
    stored_block_vec plain;
    struct compressor *compressor;
    VEC(struct call_block) call_blocks;
    VEC(uint32_t) references;
    byte_vec rows, calls, times, frame;
};

static struct cursor fetch(struct pass *pass, size_t place)
{
    struct block_store *store = &pass->merge->blocks;
    const struct index_row *entry = &pass->plain.items[place].entry;
    bool is_read = block_store_fetch(store, (uint64_t)entry->offset, (size_t)entry->size);
    return cursor_over(store->packet.items, is_read ? (size_t)entry->size : 0);
}

static Sysprof__Packet *fetch_rows(struct pass *pass, size_t place, byte_vec *rows)
{
    struct cursor in = fetch(pass, place);
    Sysprof__Packet *packet = packet_take(&in);
    if (packet && columns_take(packet->block, pass->plain.items[place].entry.kind, rows))
        return packet;
    packet_free(packet);
    return NULL;
}

static int compare_with_block(const void *key, const void *item)
{
    const struct message_row *message = key;
    const struct call_block *block = item;
    if (message->recv_thread != block->thread)
        return COMPARE(message->recv_thread, block->thread);
    return message->recv_id < block->first_row ? -1 : message->recv_id >= block->end_row;
}

static bool subtract_calls(struct pass *pass, size_t place, size_t count)
{
    struct message_row *messages = (void *)pass->rows.items;
    for (size_t i = 0; i < count && pass->call_blocks.count; i++) {
        struct call_block *block =
            bsearch(&messages[i], pass->call_blocks.items, pass->call_blocks.count, sizeof *block,
                    compare_with_block);
        if (!block || block->used_by == place)
            continue;
        block->used_by = place;
        Sysprof__Packet *calls = fetch_rows(pass, block->place, &pass->calls);
        if (!calls)
            return false;
        shift_messages(messages, count, calls->block, (const void *)pass->calls.items, -1);
        packet_free(calls);
        if (!VEC_PUSH(pass->references, (uint32_t)(place - block->place)))
            return false;
    }
    return true;
}

/* Without the times that zstd would do badly on. */
static struct cursor fetch_reduced(struct pass *pass, size_t place, enum block_kind kind)
{
    struct block_store *store = &pass->merge->blocks;
    Sysprof__Packet *packet = fetch_rows(pass, place, &pass->rows);
    if (!packet)
        return (struct cursor){0};
    Sysprof__Block head = *packet->block;
    head.calls = NULL;
    head.messages = NULL;
    head.n_shape_back = 0;
    bool done = kind == BLOCK_CALLS
                    ? times_extract((void *)pass->rows.items, head.rows, &pass->times)
                    : subtract_calls(pass, place, head.rows);
    store->packet.count = 0;
    done = done &&
           columns_put(&store->packet, store->encoder, head, kind, pass->rows.items, head.rows);
    packet_free(packet);
    return cursor_over(store->packet.items, done ? store->packet.count : 0);
}

static bool compress_block(struct pass *pass, size_t place)
{
    struct block_store *store = &pass->merge->blocks;
    struct stored_block block = pass->plain.items[place];
    enum block_kind kind = block.entry.kind;
    if (place && pass->plain.items[place - 1].entry.rank != block.entry.rank)
        pass->call_blocks.count = 0;
    if (kind == BLOCK_CALLS)
        VEC_PUSH(pass->call_blocks, (struct call_block){block.thread, block.first_row,
                                                        block.first_row + block.rows, place, 0});
    pass->references.count = 0;
    struct cursor packet = kind == BLOCK_CALLS || kind == BLOCK_MESSAGES
                               ? fetch_reduced(pass, place, kind)
                               : fetch(pass, place);
    if (!cursor_has_more(&packet) || !compressor_run(pass->compressor, packet, &pass->frame))
        return false;

    Sysprof__Compressed compressed = SYSPROF__COMPRESSED__INIT;
    PROTO_SET(compressed, zstd, ((ProtobufCBinaryData){pass->frame.count, pass->frame.items}));
    compressed.has_times = kind == BLOCK_CALLS;
    compressed.times = (ProtobufCBinaryData){pass->times.count, pass->times.items};
    compressed.call_blocks = pass->references.items;
    compressed.n_call_blocks = pass->references.count;
    store->packet.count = 0;
    if (!packet_put(&store->packet, &compressed))
        return false;
    if (store->packet.count < (size_t)block.entry.size)
        block_store_add(store, block);
    else
        VEC_PUSH(store->index, block);
    return true;
}

void compress_blocks(struct merge *merge)
{
    if (!merge->job->settings.compresses)
        return;
    if (!compression_is_built()) {
        merge_warn(merge, WARN_NOTE, "the trace is not compressed: sysprof was built without zstd");
        return;
    }
    struct pass pass = {
        .merge = merge, .plain = merge->blocks.index, .compressor = compressor_new()};
    merge->blocks.index = (stored_block_vec){0};
    merge_begin_activity(merge, "compressing", pass.plain.count);
    for (; merge->work_done < pass.plain.count && merge_checkpoint(merge); merge->work_done++)
        if ((!pass.compressor || !compress_block(&pass, merge->work_done)) &&
            merge_checkpoint(merge))
            fail(&merge->team.failure, "cannot compress the trace: out of memory");
    compressor_free(pass.compressor);
    VEC_FREE(pass.plain);
    VEC_FREE(pass.call_blocks);
    VEC_FREE(pass.references);
    VEC_FREE(pass.calls);
    VEC_FREE(pass.rows);
    VEC_FREE(pass.times);
    VEC_FREE(pass.frame);
}
