/* Numbers the nodes and gives each rank its clock. Worker 0 does the arithmetic, on one small
 * record from each rank and a bounded number of flights. */
#ifndef SYSPROF_MERGER_CLOCKS_H
#define SYSPROF_MERGER_CLOCKS_H

#include "merger/merge.h"

#define NO_CLOCK UINT32_MAX

struct rank_place {
    uint32_t node, clock; /* the clock is NO_CLOCK for a missing rank */
};

struct job_clocks {
    struct clock_model model;
    VEC(struct rank_place) ranks;
    byte_vec node_names;
    size_t node_count;
};

/* Before fit_clocks, for each rank in turn. */
void clocks_note_rank(struct merge *merge, const struct rank_entry *entry,
                      const struct spool_definitions *definitions);

/* All workers call this after the scan. */
void clocks_start_bounds(struct merge *merge);

/* For the manifest. Only worker 0 has the nodes. */
Sysprof__Clock clocks_describe(const struct rank_entry *entry);
void clocks_put_nodes(const struct merge *merge, byte_vec *packets);

void clocks_free_curves(struct merge *merge);
void clocks_free(struct merge *merge);

#endif
