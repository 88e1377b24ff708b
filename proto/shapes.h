/* Numbers the distinct shapes among the rows of a block. */
#ifndef SYSPROF_PROTO_SHAPES_H
#define SYSPROF_PROTO_SHAPES_H

#include "base/macros.h"
#include "base/vec.h"

#include <stdint.h>
#include <string.h>

/* Also carries the bits of a double. */
typedef uint64_t __attribute__((may_alias)) cell;

/* With the widest row, this keeps a block under 1 MiB. */
enum { BLOCK_MAX_ROWS = 4096 };

enum { SHAPE_BUCKET_BITS = 13 };

struct shapes {
    VEC(cell) cells;
    uint32_t count;
    uint16_t of_row[BLOCK_MAX_ROWS];
    uint16_t buckets[1 << SHAPE_BUCKET_BITS]; /* 1 + a shape's number */
};

static inline void shapes_clear(struct shapes *shapes)
{
    shapes->cells.count = shapes->count = 0;
    memset(shapes->buckets, 0, sizeof shapes->buckets);
}

/* At most once for each row. */
ALWAYS_INLINE uint16_t shapes_number(struct shapes *shapes, const cell *shape, size_t width)
{
    uint64_t hash = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < width; i++)
        hash = (hash << 9 | hash >> 55) + shape[i];
    size_t at = hash * 0x9e3779b97f4a7c15U >> (64 - SHAPE_BUCKET_BITS);
    for (; shapes->buckets[at]; at = (at + 1) % COUNT_OF(shapes->buckets)) {
        const cell *known = shapes->cells.items + (shapes->buckets[at] - 1U) * width;
        cell difference = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < width; i++)
            difference |= known[i] ^ shape[i];
        if (!difference)
            return (uint16_t)(shapes->buckets[at] - 1);
    }
    if (!VEC_RESERVE(shapes->cells, shapes->cells.count + width))
        return 0;
    memcpy(shapes->cells.items + shapes->cells.count, shape, width * sizeof *shape);
    shapes->cells.count += width;
    shapes->buckets[at] = (uint16_t)++shapes->count;
    return (uint16_t)(shapes->count - 1);
}

#endif
