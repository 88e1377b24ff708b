/* The parts of scan_ranks, the one pass over the spool. */
#ifndef SYSPROF_MERGER_SCAN_H
#define SYSPROF_MERGER_SCAN_H

#include "merger/rank_input.h"
#include "spool/calls.h"

typedef VEC(struct spool_span) span_vec;

/* Adds to `losses` the stretches that could not be read. */
void scan_calls(struct rank_input *input, span_vec *losses);

void scan_samples(struct rank_input *input);

#endif
