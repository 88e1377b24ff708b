/* MPI_Waitall for a program that ignores the statuses, which we need. When a request fails, as by
 * truncation, the libraries act differently with statuses than without. These make up for that. */
#ifndef SYSPROF_BACKEND_IGNORED_STATUSES_H
#define SYSPROF_BACKEND_IGNORED_STATUSES_H

#include "mpi-wrappers/backend/wrapper.h"

/* `library` is the loaded MPI's handle. */
void ignored_statuses_prepare(void *library);

/* Set where MPI_Waitall would raise an error that it passes over without statuses. It waits and
 * fills the statuses in the same way, and raises nothing. */
extern type_MPI_Waitall *wait_all_quietly;

/* Once some status shows an error: does what else the library would have done had it been given no
 * statuses, and returns what it would have returned. `result` is what it did return. */
int ignored_statuses_make_up(int count, MPI_Request requests[], MPI_Status statuses[], int result,
                             bool was_quiet);

#endif
