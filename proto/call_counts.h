/* The counters that go with a block of calls, as rows. */
#ifndef SYSPROF_PROTO_CALL_COUNTS_H
#define SYSPROF_PROTO_CALL_COUNTS_H

#include "proto/packet.h"

struct counted_stretch {
    int64_t value, counted_ns, cpu_ns;
};

/* It has CallCounts' fields, in their order. */
struct call_count {
    int64_t row, name;
    struct counted_stretch before, inside;
};

/* The message points into the result, which the caller frees. `rows` need not be aligned. */
int64_t *call_counts_fill(Sysprof__CallCounts *message, const void *rows, size_t count);

bool call_counts_are_valid(const Sysprof__Block *block);

/* For a valid block: takes the entry at *next, if it is of that row. */
bool call_counts_take(const Sysprof__Block *block, size_t row, size_t *next,
                      struct call_count *count);

#endif
