/* The parts of write_ranks, the second pass over a rank. */
#ifndef SYSPROF_MERGER_WRITE_H
#define SYSPROF_MERGER_WRITE_H

#include "merger/merge.h"

typedef VEC(struct spool_span) span_vec;

/* Adds to `losses` the stretches that could not be read. */
void write_thread(struct merge *merge, struct rank_input *input, uint32_t thread, span_vec *losses);

void write_samples(struct merge *merge, struct rank_input *input);

#endif
