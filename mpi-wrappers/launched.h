/* For a command of ours that mpirun or srun started. There is one such module for each MPI, to be
 * opened once that MPI's library is in the global scope. */
#ifndef SYSPROF_MPI_WRAPPERS_LAUNCHED_H
#define SYSPROF_MPI_WRAPPERS_LAUNCHED_H

#include "base/macros.h"
#include "merger/transport.h"

/* Starts MPI, runs `work` as one of its processes, and ends MPI. */
typedef void launched_function(void (*work)(struct transport *, void *), void *context);
launched_function run_on_processes EXPORTED(run_on_processes);

#endif
