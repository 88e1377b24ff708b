/* Gathers rows into blocks. The blocks wait in a scratch file, because their places in the set
 * depend on what other workers write. */
#ifndef SYSPROF_PROTO_BLOCK_WRITER_H
#define SYSPROF_PROTO_BLOCK_WRITER_H

#include "base/file_writer.h"
#include "base/map.h"
#include "base/set_files.h"
#include "proto/call_counts.h"
#include "proto/column_writer.h"

struct stored_block {
    struct index_row entry; /* `file` holds the part, and `offset` is in the scratch file */
    uint32_t thread;
    uint32_t frame_count; /* of a draft, which they follow until their sites have numbers */
    int64_t first_row, rows;
};
typedef VEC(struct stored_block) stored_block_vec;

struct block_store {
    struct file_writer file;
    stored_block_vec index;
    byte_vec packet;
    struct column_encoder *encoder;
};

struct block_writer {
    struct block_store *store;
    enum set_part part;
    enum block_kind kind;
    Sysprof__Block block;
    size_t row_size;
    byte_vec rows;
    VEC(char *) texts;
    size_t text_bytes;
    VEC(uint32_t) frames;
    struct map texts_by_hash, stacks_by_hash; /* 1 + where each is */
    VEC(struct call_count) counts;
    int64_t begin_ns;
    uint64_t end_ns; /* unsigned, so that UNKNOWN is the latest */
};

bool block_store_open(struct block_store *store, const char *scratch_directory);

/* Moves store->packet to the scratch file, and returns its offset there. */
uint64_t block_store_stash(struct block_store *store);

/* The same for a block, which it lists in the index. */
void block_store_add(struct block_store *store, struct stored_block block);

/* Into store->packet. */
bool block_store_fetch(struct block_store *store, uint64_t offset, size_t size);

void block_store_add_groups(struct block_store *store, uint32_t rank, Sysprof__Group **groups,
                            size_t count);
void block_store_free(struct block_store *store);

struct block_writer block_writer_start(struct block_store *store, enum set_part part,
                                       enum block_kind kind, uint32_t rank);

/* For the row that is added next. */
int64_t block_writer_text(struct block_writer *writer, const char *text);
int64_t block_writer_stack(struct block_writer *writer, const uint32_t *frames, size_t count);

static inline bool block_writer_is_full(const struct block_writer *writer)
{
    /* With more, a block could pass 1 MiB. */
    enum { MAX_TEXT_BYTES = 64 << 10, MAX_FRAMES = 16 << 10, MAX_COUNTS = 8 << 10 };
    return writer->rows.count == BLOCK_MAX_ROWS * writer->row_size ||
           writer->text_bytes > MAX_TEXT_BYTES || writer->frames.count > MAX_FRAMES ||
           writer->counts.count > MAX_COUNTS;
}

/* Adds a row for the caller to fill in, to a block that is not full. NULL if there is no memory. */
static inline void *block_writer_place(struct block_writer *writer, int64_t begin_ns,
                                       int64_t end_ns)
{
    if (!VEC_RESERVE(writer->rows, writer->rows.count + writer->row_size))
        return NULL;
    writer->begin_ns = MIN(writer->begin_ns, begin_ns);
    writer->end_ns = MAX(writer->end_ns, (uint64_t)end_ns);
    writer->rows.count += writer->row_size;
    return writer->rows.items + writer->rows.count - writer->row_size;
}

/* Stores store->packet as the block of the rows so far, and starts the next. */
void block_writer_store(struct block_writer *writer);

/* The same, after encoding the rows. */
void block_writer_flush(struct block_writer *writer);

void block_writer_add(struct block_writer *writer, const void *row, int64_t begin_ns,
                      int64_t end_ns);
void block_writer_finish(struct block_writer *writer);

#endif
