/* What the preloaded library asks of a backend, which is compiled against one MPI's header. */
#ifndef SYSPROF_MPI_WRAPPERS_BACKEND_H
#define SYSPROF_MPI_WRAPPERS_BACKEND_H

#include "base/log.h"
#include "base/macros.h"

#include <stdint.h>

struct loaded_mpi {
    void *handle;
    const char *title;
    void *const *functions; /* each one's PMPI form, or NULL where the library lacks it */
    uint32_t function_count;
};

struct backend {
    /* Calls no MPI function. */
    bool (*open)(const struct loaded_mpi *mpi, struct failure *failure);

    /* The wrapper that records the function and calls `next`; NULL if the header lacked it. */
    void *(*bind)(uint32_t function, void *next);

    /* Starts the job, if MPI is running although no MPI_Init was seen. */
    void (*adopt_world)(void);
};

#endif
