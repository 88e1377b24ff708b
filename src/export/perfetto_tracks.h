/* Perfetto's tracks. Each node and each rank is a process, and each strand a thread. Each function
 * describes its track the first time, and returns its number. */
#ifndef SYSPROF_EXPORT_PERFETTO_TRACKS_H
#define SYSPROF_EXPORT_PERFETTO_TRACKS_H

#include "export/perfetto_packets.h"

struct tracks {
    struct packets *packets;
    struct map numbers;
    uint64_t count;
    uint32_t threads;
};

uint32_t tracks_pid_of(const struct tracks *tracks, uint32_t rank);

/* These are for the walk's current rank and strand. */
uint64_t tracks_for_strand(struct tracks *tracks, uint32_t *tid);
uint64_t tracks_beside_strand(struct tracks *tracks, const char *purpose);
uint64_t tracks_for_series(struct tracks *tracks, uint32_t series);

uint64_t tracks_for_kernel(struct tracks *tracks, uint32_t node, int64_t cpu);

#endif
