/* The parts of scan_ranks, the one pass over the spool. */
#ifndef SYSPROF_MERGER_SCAN_H
#define SYSPROF_MERGER_SCAN_H

#include "merger/burst_writer.h"

typedef VEC(struct spool_span) span_vec;

/* The first is for the detail mode. The second is for the other modes, and after the first, for
 * what followed the disk's limit. Each adds to `losses` the stretches that could not be read. */
void scan_calls(struct rank_input *input, span_vec *losses);
void scan_totals(struct rank_input *input, struct burst_writer *bursts, span_vec *losses);

void scan_probes(struct rank_input *input);
void scan_samples(struct rank_input *input);
void scan_counter_totals(struct rank_input *input);
void scan_kernel(struct rank_input *input);

/* Right after the decoder is opened. False if the stream has its start, or the digest is damaged.
 */
bool read_digest(struct spool_calls *calls, struct digest *digest);

/* MPI_Init and MPI_Finalize may be among the calls that it stands for. */
void note_digest_times(struct rank_input *input, const struct digest *digest);

/* Adds the finished block to the index, in place of its draft. */
void finish_totals_block(struct merge *merge, const struct stored_block *draft);

#endif
