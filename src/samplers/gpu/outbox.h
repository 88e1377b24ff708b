/* Where gpu-sampler's threads leave their readings until the rank asks for them. */
#ifndef SYSPROF_SAMPLERS_GPU_OUTBOX_H
#define SYSPROF_SAMPLERS_GPU_OUTBOX_H

#include "samplers/gpu/sink.h"
#include "samplers/gpu/wire.h"

extern const struct gpu_sink outbox_sink;

/* Runs a source on a thread of its own. */
void outbox_start_source(void (*run)(void *), void *argument);

/* Until each source has begun to wait, or has ended. */
void outbox_await_sources(void);

/* Sends what is held, and then that frame. False if the rank has gone. */
bool outbox_send(enum wire_type ending);

/* Returns once they have ended. */
void outbox_stop_sources(void);

#endif
