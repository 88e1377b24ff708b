#include "analysis/row_stream.h"

struct row_stream row_stream_start(const struct summary *summary, uint32_t rank,
                                   enum block_kind kind)
{
    return (struct row_stream){.summary = summary,
                               .rank = rank,
                               .kind = kind,
                               .next_block = summary->ranks[rank].first_block,
                               .row_size = columns_row_size(kind)};
}

/* Takes the block from the reader, which would otherwise reuse its memory. */
static void keep(struct row_stream *stream, const struct set_block *block)
{
    struct set_reader *set = stream->summary->set;
    byte_vec spare = stream->rows;
    packet_free(stream->packet);
    stream->packet = set->loaded.packet;
    stream->rows = set->rows;
    set->loaded.packet = NULL;
    set->rows = spare;
    stream->head = block->head;
    stream->row = block->rows;
    stream->end = stream->row + block->count * stream->row_size;
}

bool row_stream_fetch(struct row_stream *stream, int64_t from_ns)
{
    struct set_reader *set = stream->summary->set;
    const struct rank_summary *rank = &stream->summary->ranks[stream->rank];
    while (stream->next_block < rank->end_block) {
        const struct index_row *entry = &set->index.items[stream->next_block++];
        struct set_block block;
        if (entry->kind == stream->kind && entry->rank == stream->rank &&
            (entry->end_ns == UNKNOWN || entry->end_ns >= from_ns) &&
            set_reader_read(set, entry, &block) && block.count &&
            block.head->thread == rank->lead_thread) {
            keep(stream, &block);
            return true;
        }
    }
    return false;
}

void row_stream_free(struct row_stream *stream)
{
    packet_free(stream->packet);
    VEC_FREE(stream->rows);
}
