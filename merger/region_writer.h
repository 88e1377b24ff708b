/* Writes a rank's regions and bursts. */
#ifndef SYSPROF_MERGER_REGION_WRITER_H
#define SYSPROF_MERGER_REGION_WRITER_H

#include "merger/rank_input.h"
#include "spool/digest.h"

struct region_writer {
    struct rank_input *input;
    struct block_writer blocks;
    VEC(struct digest_burst) last_bursts; /* of each thread */
    struct map threads;
    bool start_is_gone;
};

/* Also writes all that the rank's stream of regions has. */
struct region_writer region_writer_start(struct rank_input *input);

/* Leaves out one that it has had, or that is too short. */
void region_writer_add_burst(struct region_writer *writer, uint32_t thread,
                             const struct digest_burst *burst);

void region_writer_finish(struct region_writer *writer);

#endif
