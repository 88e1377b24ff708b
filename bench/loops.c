/* loops self|halo CALLS: prints the nanoseconds that one MPI call takes, on average. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WARM_UP_CALLS = 10000, EDGE = 8 };

/* Each returns how many calls it made. */
static int to_self(int rank, int ranks)
{
    (void)ranks;
    int in, out = 0;
    MPI_Request request;
    MPI_Irecv(&in, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &request);
    MPI_Send(&out, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return 3;
}

static int halo(int rank, int ranks)
{
    static double edges[4][EDGE];
    int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    MPI_Request requests[4];
    MPI_Irecv(edges[0], EDGE, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(edges[1], EDGE, MPI_DOUBLE, right, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(edges[2], EDGE, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(edges[3], EDGE, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    return 5;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int (*step)(int, int) = strcmp(argv[1], "halo") == 0 ? halo : to_self;
    long wanted = strtol(argv[2], NULL, 10), calls = 0;
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (long warm = 0; warm < WARM_UP_CALLS;)
        warm += step(rank, ranks);
    MPI_Barrier(MPI_COMM_WORLD);
    double begin = MPI_Wtime();
    do
        calls += step(rank, ranks);
    while (calls < wanted);
    double elapsed = MPI_Wtime() - begin;
    if (rank == 0)
        printf("ns_per_call %.2f\n", 1e9 * elapsed / (double)calls);
    MPI_Finalize();
    return 0;
}
