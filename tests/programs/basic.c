#include "scenario.h"

#include <fcntl.h>

static void ring(void)
{
    int count = *argument ? (int)strtol(argument, NULL, 10) : 10, out[4] = {0}, in[4];
    for (int i = 0; i < count; i++) {
        MPI_Request request;
        MPI_Irecv(in, 4, MPI_INT, (rank + ranks - 1) % ranks, i % 5, WORLD, &request);
        MPI_Send(out, 3, MPI_INT, (rank + 1) % ranks, i % 5, WORLD); /* @send */
        MPI_Wait(&request, MPI_STATUS_IGNORE);                       /* @wait */
    }
    MPI_Bcast(out, 4, MPI_INT, ranks - 1, WORLD);
}

static void late_at_barrier(void)
{
    for (int i = 0; i < 5; i++) {
        usleep(rank == 1 ? 100000 : 0);
        MPI_Barrier(WORLD); /* @barrier */
    }
}

static void late_sender(void)
{
    for (int i = 0; i < 5; i++) {
        usleep(rank == 1 ? 100000 : 0);
        if (rank == 1)
            MPI_Send(&i, 1, MPI_INT, 0, 0, WORLD); /* @late_send */
        else
            MPI_Recv(&(int){0}, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static void late_for_a_probe(void)
{
    MPI_Message message;
    for (int i = 0; i < 6; i++) {
        usleep(rank == 1 ? 84000 : 0);
        if (rank == 1) {
            MPI_Send(&i, 1, MPI_INT, 0, 0, WORLD); /* @probed_send */
        } else if (i % 2) {
            MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
            MPI_Recv(&(int){0}, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        } else {
            MPI_Mprobe(1, 0, WORLD, &message, MPI_STATUS_IGNORE);
            MPI_Mrecv(&(int){0}, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
        }
    }
}

static void late_to_post(void)
{
    MPI_Request request;
    usleep(rank == 1 ? 500000 : 0);
    MPI_Ibarrier(WORLD, &request); /* @ibarrier */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void late_to_split(void)
{
    MPI_Comm comm;
    usleep(rank == 1 ? 500000 : 0);
    MPI_Comm_split(WORLD, 0, 0, &comm); /* @split */
}

static void lose_a_message(void)
{
    if (rank == 0)
        MPI_Send(&rank, 1, MPI_INT, 1, 7, WORLD);
    MPI_Barrier(WORLD);
}

static void use_memory_and_disk(void)
{
    enum { BYTES = 64 << 20 };
    static char memory[BYTES];
    usleep(150000);
    if (rank == 1) {
        memset(memory, 1, BYTES);
        int fd = open("written", O_WRONLY | O_CREAT, 0600);
        CHECK(write(fd, memory, BYTES / 4) == BYTES / 4 && fsync(fd) == 0 && close(fd) == 0);
    }
    MPI_Barrier(WORLD);
    usleep(350000);
}

static void churn(void)
{
    for (long i = 0; i < strtol(argument, NULL, 10); i++) {
        MPI_Comm comm;
        MPI_Request request;
        static int in;
        MPI_Comm_dup(WORLD, &comm);
        MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
        MPI_Request_free(&request);
        MPI_Ssend(&rank, 1, MPI_INT, (rank + 1) % ranks, 0, WORLD);
        MPI_Comm_free(&comm);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario list[] = {SCENARIO(ring),
                                           SCENARIO(churn),
                                           SCENARIO(late_at_barrier),
                                           SCENARIO(late_sender),
                                           SCENARIO(late_for_a_probe),
                                           SCENARIO(late_to_post),
                                           SCENARIO(late_to_split),
                                           SCENARIO(lose_a_message),
                                           SCENARIO(use_memory_and_disk),
                                           {0}};
    return run_scenario(argc, argv, list, MPI_THREAD_SINGLE);
}
