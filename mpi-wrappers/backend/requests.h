/* Requests are recorded as their bare handles, and the merger follows each from its posting to
 * its completion. So the application's threads share no table. */
#ifndef SYSPROF_BACKEND_REQUESTS_H
#define SYSPROF_BACKEND_REQUESTS_H

#include "mpi-wrappers/backend/wrapper.h"

/* Before the call. Open MPI gives a buffered send a new handle if its last start is still going. */
static inline const MPI_Request *copy_requests(const struct call *call, int count,
                                               const MPI_Request *requests)
{
    size_t size = (size_t)count * sizeof(MPI_Request);
    void *copy = count > 0 && requests ? call_scratch(call, size) : NULL;
    return copy ? memcpy(copy, requests, size) : requests;
}

static inline void add_started(const struct call *call, int count, const MPI_Request *before,
                               const MPI_Request *after)
{
    for (int i = 0; i < count; i++) {
        call_add_handle(call, SPOOL_STARTED, HANDLE(before[i]));
        if (UNLIKELY(after[i] != before[i]))
            call_add_handle(call, SPOOL_REPLACED, HANDLE(after[i]));
        detail_make_room(call);
    }
}

/* Before the call, which overwrites the handle. */
static inline void add_consumed_message(const struct call *call, const MPI_Message *message)
{
    if (message) {
        call_add_handle(call, SPOOL_MESSAGE, HANDLE(*message));
        recorder_publish(call->recorder, call->recorder->cursor);
    }
}

#endif
