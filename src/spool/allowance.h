/* How much of a disk one rank may take. The disk is the application's.
 *
 * A job takes at most half of what was free when it began, in equal parts for its ranks. When
 * others fill the disk, it takes at most half of what would be free without it. A rank's detailed
 * records get half of its allowance, so that the merged trace has room too. */
#ifndef SYSPROF_SPOOL_ALLOWANCE_H
#define SYSPROF_SPOOL_ALLOWANCE_H

#include "base/disk_space.h"

#include <stdbool.h>

/* It never falls. */
enum disk_pressure {
    DISK_HAS_ROOM,
    DISK_NEAR_LIMIT,
    DISK_AT_LIMIT,   /* only totals may be kept from here on */
    DISK_PAST_LIMIT, /* not even those */
};

/* Zeroed, it has no limit. */
struct allowance {
    uint64_t bytes;
    uint32_t sharers;                      /* the ranks that write to this disk */
    uint64_t next_look_at, reserved_until; /* lengths of the file */
    _Atomic enum disk_pressure pressure;
};

/* For each of that many ranks. 0 if it is too little to record anything. */
uint64_t allowance_share(struct disk_space space, uint32_t sharers);

/* After the rank's file has grown to `length`, beside `buffers` buffers of which `buffer_bytes` lie
 * on the same disk. It allocates nothing. */
void allowance_update(struct allowance *allowance, int fd, uint64_t length, uint32_t buffers,
                      uint64_t buffer_bytes);

/* What the rank may still write, as the disk is now. */
uint64_t allowance_left(const struct allowance *allowance, struct disk_space space, uint64_t used);

#endif
