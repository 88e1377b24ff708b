/* Heat diffusion on a ring of ranks, with a flaw for sysprof to find: the last rank has been given
 * three times as many cells as each of the others.
 *
 *     mpicc -g -O2 halo.c -o halo && mpirun -n 2 sysprof-run ./halo [STEPS]
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 20000, SWEEPS = 50, TAG_LEFTWARD = 1, TAG_RIGHTWARD };

/* cells[0] and cells[count + 1] are copies of the neighbours' edges. */
static void exchange_halo(double *cells, int count, int left, int right)
{
    MPI_Request requests[4];
    MPI_Irecv(&cells[0], 1, MPI_DOUBLE, left, TAG_RIGHTWARD, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&cells[count + 1], 1, MPI_DOUBLE, right, TAG_LEFTWARD, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(&cells[1], 1, MPI_DOUBLE, left, TAG_LEFTWARD, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(&cells[count], 1, MPI_DOUBLE, right, TAG_RIGHTWARD, MPI_COMM_WORLD, &requests[3]);
    MPI_Status statuses[4];
    MPI_Waitall(4, requests, statuses);
}

/* Returns the sum of the squared changes. */
static double relax(double *cells, int count)
{
    double change = 0;
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        for (int i = 1; i <= count; i++) {
            double step = (cells[i - 1] + cells[i + 1]) / 2 - cells[i];
            cells[i] += step;
            change += step * step;
        }
    }
    return change;
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long steps = argc > 1 ? strtol(argv[1], NULL, 10) : 100;

    static double cells[3 * CELLS + 2];
    int count = rank == ranks - 1 ? 3 * CELLS : CELLS;
    for (int i = 1; i <= count; i++)
        cells[i] = 1 + rank + i % 100;

    double residual = 0;
    for (long step = 0; step < steps; step++) {
        exchange_halo(cells, count, (rank + ranks - 1) % ranks, (rank + 1) % ranks);
        double change = relax(cells, count);
        MPI_Allreduce(&change, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("residual after %ld steps: %g\n", steps, residual);
    MPI_Finalize();
    return 0;
}
