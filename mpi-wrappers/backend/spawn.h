/* A spawned job inherits the launcher's environment, not its parent's, so what sysprof-run set
 * would not reach it. Its commands are started through env instead. */
#ifndef SYSPROF_BACKEND_SPAWN_H
#define SYSPROF_BACKEND_SPAWN_H

#include "mpi-wrappers/backend/wrapper.h"

/* Each replaces the arguments with ones that last until the call leaves, or leaves them alone. */
void spawn_traced(const struct call *call, const char **command, char ***words, MPI_Info info,
                  int root, MPI_Comm comm);
void spawn_all_traced(const struct call *call, int count, char ***commands, char ****words,
                      const MPI_Info *infos, int root, MPI_Comm comm);

#endif
