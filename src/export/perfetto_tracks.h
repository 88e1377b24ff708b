/* Perfetto's tracks. A node is a process and each strand a thread, so that ranks lie side by side.
 */
#ifndef SYSPROF_EXPORT_PERFETTO_TRACKS_H
#define SYSPROF_EXPORT_PERFETTO_TRACKS_H

#include "export/perfetto_packets.h"

struct tracks {
    struct packets *packets;
    struct map numbers;
    uint64_t count;
    uint32_t threads;
};

/* These are for the walk's current rank and strand. The `purpose` of a strand's own track is "". */
uint32_t tracks_pid(const struct tracks *tracks);
uint64_t tracks_for_strand(struct tracks *tracks, const char *purpose, uint32_t *tid);
uint64_t tracks_for_series(struct tracks *tracks, uint32_t series);

uint64_t tracks_for_kernel(struct tracks *tracks, uint32_t node, int64_t cpu);

#endif
