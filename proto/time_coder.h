/* The times of a block's calls, in an arithmetic code that learns what is usual at each call site.
 * They are most of a trace, and too noisy for zstd, which leaves them a quarter larger.
 * docs/trace-format.md defines the code. */
#ifndef SYSPROF_PROTO_TIME_CODER_H
#define SYSPROF_PROTO_TIME_CODER_H

#include "base/bytes.h"
#include "proto/rows.h"

/* Replaces `out` with the code, and the times in the rows with 0. */
bool times_extract(struct call_row *calls, size_t count, byte_vec *out);

/* Any bytes give some times, so check the rows afterwards. */
bool times_restore(struct call_row *calls, size_t count, struct cursor code);

#endif
