/* Where samples go: one by one to the spool, or in a profile, into each series' aggregate. */
#ifndef SYSPROF_SAMPLERS_SERIES_H
#define SYSPROF_SAMPLERS_SERIES_H

#include <stdint.h>

/* The time of the samples that follow. */
void series_begin_round(uint64_t ticks);

/* Puts the aggregates in the streams of those groups, before a flush. */
void series_store_aggregates(unsigned flush_groups);

#endif
