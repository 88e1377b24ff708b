/* The samplers of the kernel's events, and the stream and the clock that they share. */
#ifndef SYSPROF_SAMPLERS_SCHEDULER_SCHEDULER_H
#define SYSPROF_SAMPLERS_SCHEDULER_SCHEDULER_H

#include "samplers/sampler.h"
#include "spool/writer.h"

extern const struct sampler switch_sampler, ftrace_sampler;

/* False if the kernel's events are not to be recorded. */
bool kernel_stream_open(const struct settings *settings);
void kernel_stream_append(enum spool_record_type type, const struct spool_field *fields,
                          size_t count);

/* The kernel's clock and ours at one moment. Theirs knows no time namespace, and may be slewed
 * against the cycle counter, so each batch of events gets a new one. */
struct kernel_clock {
    uint64_t kernel_ns, ticks;
};
struct kernel_clock kernel_clock_now(void);
uint64_t kernel_clock_ticks(struct kernel_clock clock, uint64_t kernel_ns);

#endif
