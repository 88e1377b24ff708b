#include "proto/block_writer.h"

#include "base/crc32c.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/macros.h"
#include "base/memory.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool block_store_open(struct block_store *store, const char *scratch_directory)
{
    *store = (struct block_store){.encoder = memory_zeroed(1, sizeof *store->encoder)};
    store->file.fd = file_open_scratch(scratch_directory);
    return store->file.fd >= 0 && store->encoder;
}

uint64_t block_store_stash(struct block_store *store)
{
    uint64_t offset = file_writer_position(&store->file);
    file_writer_put(&store->file, store->packet.items, store->packet.count);
    store->packet.count = 0;
    return offset;
}

void block_store_add(struct block_store *store, struct stored_block block)
{
    block.entry.size = (int64_t)store->packet.count;
    block.entry.crc32c = crc32c(0, store->packet.items, store->packet.count);
    block.entry.offset = (int64_t)block_store_stash(store);
    VEC_PUSH(store->index, block);
}

bool block_store_fetch(struct block_store *store, uint64_t offset, size_t size)
{
    store->packet.count = 0;
    struct file_writer *file = &store->file;
    if (offset + size > file->offset)
        file_writer_flush(file);
    if (!file->error && (!VEC_RESERVE(store->packet, size) ||
                         !file_read_at(file->fd, store->packet.items, size, offset)))
        file->error = errno;
    return !file->error;
}

void block_store_add_groups(struct block_store *store, uint32_t rank, Sysprof__Group **groups,
                            size_t count)
{
    Sysprof__Block block = SYSPROF__BLOCK__INIT;
    PROTO_SET(block, rank, rank);
    block.groups = groups;
    block.n_groups = count;
    packet_put(&store->packet, &block);
    struct index_row entry = {
        .kind = BLOCK_GROUPS, .rank = rank, .end_ns = UNKNOWN, .file = SET_EVENTS};
    block_store_add(store, (struct stored_block){.entry = entry});
}

void block_store_free(struct block_store *store)
{
    if (store->file.fd >= 0)
        close(store->file.fd);
    VEC_FREE(store->file.pending);
    VEC_FREE(store->index);
    VEC_FREE(store->packet);
    column_encoder_free(store->encoder);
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
    uint64_t hash = hash_add_words(0, text), known = map_get(&writer->texts_by_hash, hash);
    if (known && strcmp(writer->texts.items[known - 1], text) == 0)
        return (int64_t)known - 1;
    char *copy = memory_copy_text(text);
    if (!copy || !VEC_PUSH(writer->texts, copy)) {
        memory_free(copy);
        return UNKNOWN;
    }
    writer->text_bytes += strlen(text) + 1;
    map_put(&writer->texts_by_hash, hash, writer->texts.count);
    return (int64_t)writer->texts.count - 1;
}

int64_t block_writer_stack(struct block_writer *writer, const uint32_t *frames, size_t count)
{
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++)
        hash = hash_add(hash, frames[i]);
    uint64_t known = map_get(&writer->stacks_by_hash, hash);
    size_t start = writer->frames.count;
    if (known || !count || !VEC_RESERVE(writer->frames, start + 1 + count))
        return (int64_t)known - 1;
    writer->frames.items[start] = (uint32_t)count;
    memcpy(writer->frames.items + start + 1, frames, count * sizeof *frames);
    writer->frames.count += 1 + count;
    map_put(&writer->stacks_by_hash, hash, start + 1);
    return (int64_t)start;
}

void block_writer_store(struct block_writer *writer)
{
    struct index_row entry = {.kind = writer->kind,
                              .rank = writer->block.rank,
                              .begin_ns = writer->begin_ns,
                              .end_ns = (int64_t)writer->end_ns,
                              .file = writer->part};
    bytes_put(&writer->store->packet, writer->frames.items,
              writer->frames.count * sizeof *writer->frames.items);
    size_t rows = writer->rows.count / writer->row_size;
    block_store_add(writer->store, (struct stored_block){
                                       entry, writer->block.thread, (uint32_t)writer->frames.count,
                                       (int64_t)writer->block.first_row, (int64_t)rows});
    PROTO_SET(writer->block, first_row, writer->block.first_row + rows);
    VEC_EACH (text, writer->texts)
        memory_free(*text);
    writer->rows.count = writer->texts.count = writer->text_bytes = 0;
    writer->frames.count = writer->counts.count = 0;
    map_clear(&writer->texts_by_hash);
    map_clear(&writer->stacks_by_hash);
    writer->begin_ns = INT64_MAX;
    writer->end_ns = 0;
}

void block_writer_flush(struct block_writer *writer)
{
    if (!writer->rows.count)
        return;
    writer->block.texts = writer->texts.items;
    writer->block.n_texts = writer->texts.count;
    Sysprof__CallCounts counts;
    int64_t *count_cells =
        writer->counts.count ? call_counts_fill(&counts, writer->counts.items, writer->counts.count)
                             : NULL;
    Sysprof__Block block = writer->block;
    block.counts = count_cells ? &counts : NULL;
    columns_put(&writer->store->packet, writer->store->encoder, block, writer->kind,
                writer->rows.items, writer->rows.count / writer->row_size);
    memory_free(count_cells);
    block_writer_store(writer);
}

void block_writer_add(struct block_writer *writer, const void *row, int64_t begin_ns,
                      int64_t end_ns)
{
    void *place = block_writer_place(writer, begin_ns, end_ns);
    if (place)
        memcpy(place, row, writer->row_size);
    if (block_writer_is_full(writer))
        block_writer_flush(writer);
}

void block_writer_finish(struct block_writer *writer)
{
    block_writer_flush(writer);
    VEC_EACH (text, writer->texts)
        memory_free(*text);
    VEC_FREE(writer->rows);
    VEC_FREE(writer->texts);
    VEC_FREE(writer->frames);
    VEC_FREE(writer->counts);
    map_free(&writer->texts_by_hash);
    map_free(&writer->stacks_by_hash);
}
