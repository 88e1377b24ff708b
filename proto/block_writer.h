/* Gathers rows into blocks. The blocks wait in a scratch file, because their places in the set
 * depend on what other workers write. */
#ifndef SYSPROF_PROTO_BLOCK_WRITER_H
#define SYSPROF_PROTO_BLOCK_WRITER_H

#include "base/map.h"
#include "base/set_files.h"
#include "proto/columns.h"

struct block_store {
    int fd;
    int error; /* of the first write that failed */
    uint64_t size;
    VEC(struct index_row) index; /* `file` holds the part, and `offset` is in the scratch file */
    byte_vec packet;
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
    int64_t begin_ns, end_ns;
};

struct block_writer block_writer_start(struct block_store *store, enum set_part part,
                                       enum block_kind kind, uint32_t rank);

/* For the row that is added next. */
int64_t block_writer_text(struct block_writer *writer, const char *text);

void block_writer_add(struct block_writer *writer, const void *row, int64_t begin_ns,
                      int64_t end_ns);
void block_writer_finish(struct block_writer *writer);

void block_store_add_groups(struct block_store *store, uint32_t rank, Sysprof__Group **groups,
                            size_t count);
void block_store_free(struct block_store *store);

#endif
