/* From a block's columns to rows. */
#ifndef SYSPROF_PROTO_COLUMN_READER_H
#define SYSPROF_PROTO_COLUMN_READER_H

#include "proto/columns.h"

/* Replaces `rows` with the block's. False if the columns do not fit together. */
bool columns_take(const Sysprof__Block *block, enum block_kind kind, byte_vec *rows);

#endif
