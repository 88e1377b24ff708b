/* The one background thread of a rank. It runs the samplers and flushes the buffers. */
#ifndef SYSPROF_SAMPLERS_THREAD_H
#define SYSPROF_SAMPLERS_THREAD_H

#include "config/settings.h"

void sampler_thread_start(const struct settings *settings, const char *spool_directory);

/* Takes the last samples. Does nothing if the thread is not running. */
void sampler_thread_stop(void);

#endif
