/* Makes ten calls a second, for as many seconds as the argument says. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (long left = 10 * strtol(argv[1], NULL, 10); left > 0; left--) {
        usleep(100000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
