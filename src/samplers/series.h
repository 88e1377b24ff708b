/* Where a rank's samples go: round by round to the spool, or in a profile, into each series'
 * aggregate. */
#ifndef SYSPROF_SAMPLERS_SERIES_H
#define SYSPROF_SAMPLERS_SERIES_H

#include "samplers/sampler.h"

/* The samples between these two have one time, and the sampler's scope and group. */
void series_begin_round(const struct sampler *sampler, uint64_t previous_ns);
void series_end_round(void);

/* Puts the aggregates in the streams of those groups, before a flush. */
void series_store_aggregates(unsigned flush_groups);

#endif
