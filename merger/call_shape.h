/* What repeats between calls: the shape columns of CallColumns, in less room. */
#ifndef SYSPROF_MERGER_CALL_SHAPE_H
#define SYSPROF_MERGER_CALL_SHAPE_H

#include "merger/records.h"
#include "proto/shapes.h"

struct call_shape {
    int64_t bytes;
    int32_t site; /* in a draft, its place among the worker's sites */
    int32_t flags, comm, peer, tag, root, window, path;
};

/* Flags of a draft only: which transfers its bytes count. */
enum { SHAPE_COUNTS_SENT = 1 << 29, SHAPE_COUNTS_RECEIVED = 1 << 30 };
enum { SHAPE_COUNTS = SHAPE_COUNTS_SENT | SHAPE_COUNTS_RECEIVED };
enum { CALL_SHAPE_WIDTH = sizeof(struct call_shape) / sizeof(cell) };

/* MPI_Startall has a transfer for each request. It shows what they have in common, and the bytes
 * that it sent or, if it only receives, got. */
static inline void call_shape_add_transfer(struct call_shape *shape, enum patch_kind kind,
                                           struct transfer transfer)
{
    int32_t counts = kind == PATCH_SENT ? SHAPE_COUNTS_SENT : SHAPE_COUNTS_RECEIVED;
    if (!(shape->flags & SHAPE_COUNTS)) {
        shape->flags |= counts;
        shape->comm = transfer.comm;
        shape->peer = transfer.peer;
        shape->tag = transfer.tag;
        shape->bytes = MAX(transfer.bytes, UNKNOWN);
        return;
    }
    shape->comm = shape->comm == transfer.comm ? shape->comm : UNKNOWN;
    shape->peer = shape->peer == transfer.peer ? shape->peer : UNKNOWN;
    shape->tag = shape->tag == transfer.tag ? shape->tag : UNKNOWN;
    if ((shape->flags & counts) && transfer.bytes >= 0)
        shape->bytes =
            (int64_t)(((uint64_t)MAX(shape->bytes, 0) + (uint64_t)transfer.bytes) & INT64_MAX);
}

#endif
