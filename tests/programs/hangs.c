/* Three ranks. Some scenarios go on once a file named "go" appears. */
#include "progress.h"

static int data[1 << 18];

static void announce(void)
{
    start_progress();
    MPI_Barrier(WORLD);
    progress->is_ready = 1;
}

static void await_go(void)
{
    while (access("go", F_OK) != 0)
        usleep(10000);
}

static void receive_in_a_ring(void)
{
    announce();
    MPI_Recv(data, 1, MPI_INT, (rank + 2) % 3, 4, WORLD, MPI_STATUS_IGNORE); /* @ring */
}

/* Rank 0 is held up by the cycle, but is no part of it. */
static void send_head_to_head(void)
{
    announce();
    if (rank > 0)
        MPI_Send(data, 1 << 18, MPI_INT, 3 - rank, 0, WORLD); /* @head_to_head */
    MPI_Barrier(WORLD);
}

static void wait_with_wrong_tags(void)
{
    MPI_Request requests[2];
    MPI_Comm reversed;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    announce();
    if (rank == 1)
        return;
    MPI_Isend(data, 1, MPI_INT, rank, 1, reversed, &requests[0]);
    MPI_Irecv(data + 1, 1, MPI_INT, rank, 2, reversed, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* @wrong_tags */
}

static void receive_from_one_that_finalizes(void)
{
    announce();
    if (rank == 0)
        MPI_Recv(data, 1, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE); /* @too_late */
}

static void dawdle_before_a_collective(void)
{
    announce();
    if (rank == 1)
        await_go();
    MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, WORLD); /* @allreduce */
}

/* Ranks 0 and 1 seem to wait for each other, but rank 2 can free them. */
static void receive_from_anyone(void)
{
    announce();
    if (rank == 2)
        await_go();
    else
        MPI_Recv(data, 1, MPI_INT, rank ? 0 : MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank != 1)
        MPI_Send(data, 1, MPI_INT, rank ? 0 : 1, 0, WORLD);
}

static void mix_collectives(void)
{
    announce();
    if (rank == 0)
        MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, WORLD); /* @mixed */
    else
        MPI_Gather(data, 1, MPI_INT, data + 1, 1, MPI_INT, 1, WORLD);
    if (rank == 2)
        await_go();
}

/* Rank 2 gets one call ahead of rank 1, which does not make either wait for the other for ever. */
static void exchange_with_neighbours(void)
{
    MPI_Comm line;
    MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){0}, 0, &line);
    announce();
    if (rank == 0)
        await_go();
    for (int i = 0; i < 2; i++)
        MPI_Neighbor_allgather(data, 1, MPI_INT, data + 1, 1, MPI_INT, line);
}

static void poll_for_ever(void)
{
    MPI_Request request;
    announce();
    MPI_Irecv(data, 1, MPI_INT, (rank + 1) % 3, 0, WORLD, &request);
    for (int done = 0; !done; usleep(100))
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    static const struct scenario list[] = {
        SCENARIO(receive_in_a_ring),
        SCENARIO(send_head_to_head),
        SCENARIO(wait_with_wrong_tags),
        SCENARIO(receive_from_one_that_finalizes),
        SCENARIO(dawdle_before_a_collective),
        SCENARIO(receive_from_anyone),
        SCENARIO(poll_for_ever),
        SCENARIO(mix_collectives),
        SCENARIO(exchange_with_neighbours),
        {0},
    };
    return run_scenario(argc, argv, list, MPI_THREAD_SINGLE);
}
