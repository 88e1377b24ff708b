/* Between rows and a block's columns. The schema's descriptors drive this, so a new column needs
 * only a field there and in rows.h. */
#ifndef SYSPROF_PROTO_COLUMNS_H
#define SYSPROF_PROTO_COLUMNS_H

#include "proto/packet.h"
#include "proto/rows.h"

/* With the widest row, this keeps a block under 1 MiB. */
enum { BLOCK_MAX_ROWS = 4096 };

/* 0 for a kind without columns. */
size_t columns_row_size(enum block_kind kind);

/* Appends `block` as a packet, with `count` rows of its kind. */
bool columns_put(byte_vec *out, Sysprof__Block block, enum block_kind kind, const void *rows,
                 size_t count);

/* Replaces `rows` with the block's. False if the columns do not fit together. */
bool columns_take(const Sysprof__Block *block, enum block_kind kind, byte_vec *rows);

#endif
