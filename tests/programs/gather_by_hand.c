/* Rank 0 receives one number from each other rank, with the tag that the tracer's own start would
 * use, and prints their sum. */
#include "scenario.h"

static void gather(void)
{
    int sum = 0, number = 1000 + rank;
    if (rank > 0)
        MPI_Send(&number, 1, MPI_INT, 0, 0, WORLD);
    for (int peer = 1; rank == 0 && peer < ranks; peer++) {
        MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
        sum += number;
    }
    if (rank == 0)
        printf("%d\n", sum);
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv)
{
    static const struct scenario list[] = {SCENARIO(gather), {0}};
    return run_scenario(argc, argv, list, MPI_THREAD_SINGLE);
}
