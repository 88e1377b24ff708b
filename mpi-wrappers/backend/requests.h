/* Requests are recorded as their bare handles, and the merger follows each from its posting to
 * its completion. So the application's threads share no table. */
#ifndef SYSPROF_BACKEND_REQUESTS_H
#define SYSPROF_BACKEND_REQUESTS_H

#include "mpi-wrappers/backend/wrapper.h"

static inline void add_started(const struct call *call, int count, const MPI_Request *requests)
{
    for (int i = 0; i < count; i++) {
        call_add_handle(call, SPOOL_STARTED, HANDLE(requests[i]));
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
