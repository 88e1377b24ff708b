/* How the merger's workers reach one another. They may be threads or MPI processes. */
#ifndef SYSPROF_MERGER_TRANSPORT_H
#define SYSPROF_MERGER_TRANSPORT_H

#include "base/bytes.h"

struct parcel {
    uint32_t peer; /* the worker that it goes to, or that it came from */
    byte_vec bytes;
};
typedef VEC(struct parcel) parcel_vec;

/* Every worker makes the same calls in the same order. */
struct transport {
    uint32_t worker, workers;

    /* Delivers all workers' parcels, in any order. It may take the bytes out of `outgoing`. */
    bool (*exchange)(struct transport *transport, parcel_vec *outgoing, parcel_vec *incoming);

    /* Whether `vote` is true everywhere. It needs no memory, so workers can agree to stop. */
    bool (*all)(struct transport *transport, bool vote);
};

#endif
