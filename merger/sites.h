/* Gives each call site one number and one source line for the whole job. */
#ifndef SYSPROF_MERGER_SITES_H
#define SYSPROF_MERGER_SITES_H

#include "merger/timeline.h"

/* Before resolve_sites: notes the current call's site. */
void sites_claim(struct merge *merge, const struct timeline *timeline);

/* After it: UNKNOWN for a key that nobody claimed. */
static inline int64_t site_number(const struct merge *merge, uint64_t key)
{
    return (int64_t)map_get(&merge->site_numbers, key) - 1;
}

#endif
