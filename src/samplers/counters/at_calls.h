/* Reads a thread's counters where its outermost MPI calls begin and end. */
#ifndef SYSPROF_SAMPLERS_COUNTERS_AT_CALLS_H
#define SYSPROF_SAMPLERS_COUNTERS_AT_CALLS_H

#include <stddef.h>
#include <stdint.h>

/* For the calling thread. NULL if that is not asked for, or nothing counts. */
struct call_counts *call_counts_start(void);

void call_counts_enter(struct call_counts *counts);
void call_counts_leave(struct call_counts *counts);

/* The most that the next function writes. */
size_t call_counts_room(void);

/* One record for the calls that were left since the last, as in a run of polls. Returns its end. */
uint8_t *call_counts_put(struct call_counts *counts, uint8_t *out);

#endif
