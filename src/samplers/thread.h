/* The one background thread of a rank. It runs the samplers, flushes, and times the trace control.
 */
#ifndef SYSPROF_SAMPLERS_THREAD_H
#define SYSPROF_SAMPLERS_THREAD_H

#include "config/settings.h"

void sampler_thread_start(const struct settings *settings, const char *spool_directory);

/* So that it asks the trace control again. */
void sampler_thread_wake(void);

/* Takes the last samples. Does nothing if the thread is not running. */
void sampler_thread_stop(void);

#endif
