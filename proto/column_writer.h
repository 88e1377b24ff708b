/* From rows to a block's columns. */
#ifndef SYSPROF_PROTO_COLUMN_WRITER_H
#define SYSPROF_PROTO_COLUMN_WRITER_H

#include "proto/columns.h"

/* The memory in which blocks are encoded, one after another. */
struct column_encoder {
    byte_vec columns;
    struct shapes shapes;
};

/* Adds the kind's columns from `first` up to `end` to encoder->columns. `cells` has `count` rows,
 * `stride` cells apart, each starting with the column `first`. */
void columns_encode(struct column_encoder *encoder, enum block_kind kind, size_t first, size_t end,
                    const cell *cells, size_t stride, size_t count);

/* The same for sparse columns. Each entry is a row's number, and then its values. Rows ascend
 * within each column. */
void columns_encode_sparse(struct column_encoder *encoder, enum block_kind kind, size_t first,
                           size_t end, const cell *entries, size_t count);

/* Appends `block` as a packet, with the encoder's columns and shapes. */
bool columns_put_encoded(byte_vec *out, const struct column_encoder *encoder, Sysprof__Block block,
                         enum block_kind kind, size_t count);

/* All the steps, for `count` rows of the kind's struct, which it spoils. */
bool columns_put(byte_vec *out, struct column_encoder *encoder, Sysprof__Block block,
                 enum block_kind kind, void *rows, size_t count);

/* Appends a block's packet, with its frames added. */
bool columns_put_with_frames(byte_vec *out, struct cursor packet, const uint32_t *frames,
                             size_t count);

void column_encoder_free(struct column_encoder *encoder);

#endif
