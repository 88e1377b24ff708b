#include "proto/block_writer.h"

#include "base/crc32c.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/memory.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TEXT_BYTES = 64 << 10 };

static void store_packet(struct block_store *store, struct index_row entry)
{
    byte_vec *packet = &store->packet;
    entry.offset = (int64_t)store->size;
    entry.size = (int64_t)packet->count;
    entry.crc32c = crc32c(0, packet->items, packet->count);
    if (!store->error && !file_write_at(store->fd, packet->items, packet->count, store->size))
        store->error = errno;
    VEC_PUSH(store->index, entry);
    store->size += packet->count;
    packet->count = 0;
}

void block_store_add_groups(struct block_store *store, uint32_t rank, Sysprof__Group **groups,
                            size_t count)
{
    Sysprof__Block block = SYSPROF__BLOCK__INIT;
    PROTO_SET(block, rank, rank);
    block.groups = groups;
    block.n_groups = count;
    packet_put(&store->packet, &block);
    store_packet(store,
                 (struct index_row){
                     .kind = BLOCK_GROUPS, .rank = rank, .end_ns = UNKNOWN, .file = SET_EVENTS});
}

void block_store_free(struct block_store *store)
{
    if (store->fd >= 0)
        close(store->fd);
    VEC_FREE(store->index);
    VEC_FREE(store->packet);
}

struct block_writer block_writer_start(struct block_store *store, enum set_part part,
                                       enum block_kind kind, uint32_t rank)
{
    struct block_writer writer = {.store = store,
                                  .part = part,
                                  .kind = kind,
                                  .block = SYSPROF__BLOCK__INIT,
                                  .row_size = columns_row_size(kind),
                                  .begin_ns = INT64_MAX};
    PROTO_SET(writer.block, rank, rank);
    return writer;
}

int64_t block_writer_text(struct block_writer *writer, const char *text)
{
    for (size_t i = writer->texts.count; i-- > 0;)
        if (strcmp(writer->texts.items[i], text) == 0)
            return (int64_t)i;
    char *copy = memory_copy_text(text);
    if (!copy || !VEC_PUSH(writer->texts, copy)) {
        free(copy);
        return UNKNOWN;
    }
    writer->text_bytes += strlen(text) + 1;
    return (int64_t)writer->texts.count - 1;
}

static void write_block(struct block_writer *writer)
{
    size_t count = writer->rows.count / writer->row_size;
    writer->block.texts = writer->texts.items;
    writer->block.n_texts = writer->texts.count;
    if (count &&
        columns_put(&writer->store->packet, writer->block, writer->kind, writer->rows.items, count))
        store_packet(writer->store, (struct index_row){.kind = writer->kind,
                                                       .rank = writer->block.rank,
                                                       .begin_ns = writer->begin_ns,
                                                       .end_ns = writer->end_ns,
                                                       .file = writer->part});
    PROTO_SET(writer->block, first_row, writer->block.first_row + count);
    VEC_EACH (text, writer->texts)
        free(*text);
    writer->rows.count = writer->texts.count = writer->text_bytes = 0;
    writer->begin_ns = INT64_MAX;
    writer->end_ns = 0;
}

void block_writer_add(struct block_writer *writer, const void *row, int64_t begin_ns,
                      int64_t end_ns)
{
    bytes_put(&writer->rows, row, writer->row_size);
    writer->begin_ns = MIN(writer->begin_ns, begin_ns);
    writer->end_ns = end_ns < 0 || writer->end_ns < 0 ? UNKNOWN : MAX(writer->end_ns, end_ns);
    if (writer->rows.count == BLOCK_MAX_ROWS * writer->row_size ||
        writer->text_bytes > MAX_TEXT_BYTES)
        write_block(writer);
}

void block_writer_finish(struct block_writer *writer)
{
    write_block(writer);
    VEC_FREE(writer->rows);
    VEC_FREE(writer->texts);
}
