#ifndef SYSPROF_BASE_FREE_MEMORY_H
#define SYSPROF_BASE_FREE_MEMORY_H

#include <stdint.h>

/* What could still be allocated before the node, or a cgroup that holds this process, runs out.
 * Cached files count as free. INT64_MAX if nothing says. */
int64_t free_memory_bytes(void);

#endif
