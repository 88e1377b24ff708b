/* The other processes that mpirun or srun started. Nothing here links to an MPI. */
#ifndef SYSPROF_CLI_LAUNCHER_H
#define SYSPROF_CLI_LAUNCHER_H

#include "mpi-wrappers/launched.h"

/* NULL if no launcher offers MPI, or its MPI cannot be loaded. */
launched_function *launcher_find_mpi(void);

/* Before exiting without MPI_Init. MPICH's launcher and srun would let the others wait for ever. */
void launcher_end_job(int status);

#endif
