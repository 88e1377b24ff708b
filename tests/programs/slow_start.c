/* A tool that holds its rank up between MPI's start and the tracer's. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    int result = PMPI_Init_thread(argc, argv, required, provided);
    const char *delay_ms = getenv("DELAY_MS");
    usleep((useconds_t)strtol(delay_ms ? delay_ms : "0", NULL, 10) * 1000);
    return result;
}
