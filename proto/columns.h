/* A block's columns, as the schema's descriptors describe them. So a new column needs only a field
 * there and in rows.h. */
#ifndef SYSPROF_PROTO_COLUMNS_H
#define SYSPROF_PROTO_COLUMNS_H

#include "proto/packet.h"
#include "proto/rows.h"
#include "proto/shapes.h"

enum { FIRST_SHAPE_FIELD = 16, BLOCK_MAX_COLUMNS = 32 };

/* What the end of a column's name says. sysprof.proto defines each. */
enum coding { CODING_PLAIN, CODING_DELTA, CODING_GAP, CODING_LEAD, CODING_SPARSE, CODING_BESIDE };

enum coding column_coding(const ProtobufCFieldDescriptor *column);

/* Block's field for a kind's columns. NULL for a kind without any. */
const ProtobufCFieldDescriptor *columns_field(enum block_kind kind);

/* 0 for a kind without columns. */
size_t columns_row_size(enum block_kind kind);

/* Where the row after this one starts counting its gap. Its duration is the next cell. */
static inline cell column_end_of(const cell *begin)
{
    return begin[0] + (cell)MAX((int64_t)begin[1], 0);
}

#endif
