/* PETSc sets handlers for most signals, SIGURG among them. Rank 1 takes ten times as long. */
#include <mpi.h>
#include <stddef.h>

int PetscInitialize(int *argc, char ***argv, const char *file, const char *help);
int PetscFinalize(void);

static volatile double sum;

static __attribute__((noinline)) void assemble(long rows)
{
    for (long row = 0; row < rows; row++)
        sum += (double)row;
}

int main(int argc, char **argv)
{
    int rank;
    PetscInitialize(&argc, &argv, NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 20; step++) {
        assemble(rank ? 20000000 : 2000000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return PetscFinalize();
}
