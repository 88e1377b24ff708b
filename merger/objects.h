/* Gives each communicator and window one number on all its ranks. */
#ifndef SYSPROF_MERGER_OBJECTS_H
#define SYSPROF_MERGER_OBJECTS_H

#include "merger/merge.h"
#include "spool/definitions.h"

void objects_start_claims(struct merge *merge);

/* Before name_objects, for each rank in turn. */
void objects_claim(struct merge *merge, struct rank_entry *entry,
                   const struct spool_definitions *definitions);

#endif
