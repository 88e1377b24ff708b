/* The operations behind a rank's request or message handles. A handle may have several, oldest
 * first: MPI gives one handle to all sends that finish at once. */
#ifndef SYSPROF_MERGER_HANDLES_H
#define SYSPROF_MERGER_HANDLES_H

#include "merger/operation.h"

/* Positions count from 1, so that 0 is none. */
struct handle_entry {
    struct operation operation;
    uint32_t next, last;
};

struct handles {
    VEC(struct handle_entry) entries; /* one that is free has an inactive operation */
    struct map first;
    uint32_t first_free;
};

void handles_add(struct handles *handles, uint64_t handle, const struct operation *operation);

/* The oldest, or NULL. */
struct operation *handles_find(struct handles *handles, uint64_t handle);
void handles_remove(struct handles *handles, uint64_t handle);
void handles_free(struct handles *handles);

#endif
