/* Gives each call site one number and one source line for the whole job. */
#ifndef SYSPROF_MERGER_SITES_H
#define SYSPROF_MERGER_SITES_H

#include "merger/merge.h"
#include "spool/calls.h"

/* Before resolve_sites. Returns the site's place in merge->site_keys. */
int32_t sites_claim(struct merge *merge, uint64_t key, const struct spool_signature *signature);

/* After it: UNKNOWN for a key that nobody claimed. */
static inline int32_t site_number(const struct merge *merge, uint64_t key)
{
    return (int32_t)map_get(&merge->site_numbers, key) - 1;
}

#endif
