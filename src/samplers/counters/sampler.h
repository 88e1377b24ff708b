/* The rank's CPU counters, as the rest of the runtime drives them. */
#ifndef SYSPROF_SAMPLERS_COUNTERS_SAMPLER_H
#define SYSPROF_SAMPLERS_COUNTERS_SAMPLER_H

#include "base/macros.h"
#include "samplers/sampler.h"

extern const struct sampler counter_sampler;

/* On the samplers' thread: changes the sets that are due. Returns when to come again. */
uint64_t counters_tick(uint64_t now_ns);

bool counters_follow_collectives(void);

/* Before each collective of all ranks. */
void counters_note_collective(void);

/* The calling thread's, if they are to be read at its calls; or NULL. */
struct counting *counters_for_calls(void);

/* The spool's label for the counter at that place in the plan. */
uint32_t counters_label(size_t counter);

/* For sysprof-mpi.h, whose functions all have one type. */
void next_counter_set(const char *unused) EXPORTED(next_counter_set);

#endif
