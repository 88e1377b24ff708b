/* Gives each rank its messages, and its calls their waits. */
#include "merger/call_writer.h"
#include "merger/frames.h"
#include "merger/matching.h"
#include "merger/scan.h"

#include "base/memory.h"

static void write_messages(struct merge *merge, struct block_writer *writer)
{
    struct sorter *messages = &merge->draft.messages;
    sorter_sort(messages);
    for (const struct sorted_message *message;
         (message = sorter_first(messages)) && merge_goes_on(merge); sorter_drop(messages)) {
        const struct message_row *row = &message->row;
        bool is_whole = row->send_ns != UNKNOWN && row->recv_ns != UNKNOWN;
        struct message_row *place =
            block_writer_place(writer, is_whole ? MIN(row->send_ns, row->recv_ns) : 0,
                               is_whole ? MAX(row->send_ns, row->recv_ns) : UNKNOWN);
        if (place)
            *place = *row;
        if (block_writer_is_full(writer))
            block_writer_flush(writer);
    }
    sorter_clear(messages);
}

static void finish_block(struct merge *merge, const struct stored_block *block)
{
    void (*finish)(struct merge *, const struct stored_block *) =
        block->entry.kind == BLOCK_CALLS    ? finish_call_block
        : block->entry.kind == BLOCK_TOTALS ? finish_totals_block
        : block->frame_count                ? finish_block_with_frames
                                            : NULL;
    if (!finish)
        VEC_PUSH(merge->blocks.index, *block);
    else if (merge_checkpoint(merge) && !memory_ran_out())
        finish(merge, block);
}

void finish_ranks(struct merge *merge)
{
    struct draft *draft = &merge->draft;
    merge_begin_activity(merge, "pairing messages", draft->call_count + draft->receive_count);
    shuffle_deliver(&draft->sends);
    sorter_sort(&draft->receives.arrived);
    struct matching matching = {merge, endpoint_stream_start(&draft->sends.arrived),
                                endpoint_stream_start(&draft->receives.arrived), 0};
    stored_block_vec scanned = merge->blocks.index;
    merge->blocks.index = (stored_block_vec){0};

    VEC_EACH (entry, merge->ranks) {
        match_rank(&matching, entry);
        struct block_writer writer =
            block_writer_start(&merge->blocks, SET_EVENTS, BLOCK_MESSAGES, entry->rank);
        write_messages(merge, &writer);
        block_writer_finish(&writer);
    }
    stored_block_vec messages = merge->blocks.index;
    merge->blocks.index = (stored_block_vec){0};
    shuffle_deliver(&draft->late_peers);

    size_t next = 0, next_message = 0;
    VEC_EACH (entry, merge->ranks) {
        for (; next < scanned.count && scanned.items[next].entry.rank == entry->rank; next++)
            finish_block(merge, &scanned.items[next]);
        for (; next_message < messages.count &&
               messages.items[next_message].entry.rank == entry->rank;
             next_message++)
            VEC_PUSH(merge->blocks.index, messages.items[next_message]);
    }
    VEC_FREE(messages);
    VEC_FREE(scanned);
    endpoint_stream_free(&matching.sends);
    endpoint_stream_free(&matching.receives);
}
