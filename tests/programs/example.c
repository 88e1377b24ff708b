/* The program of the formats' fixtures: a little of each kind of record, on two ranks. */
#include "scenario.h"

#include <signal.h>
#include <sys/time.h>
#include <sysprof-mpi.h>

static void exchange(MPI_Comm comm, int rounds)
{
    int peer = 1 - rank, sent = 0, got, found;
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Recv_init(&got, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &requests[0]);
    for (int round = 0; round < rounds; round++) {
        MPI_Start(&requests[0]);
        MPI_Isend(&sent, 1, MPI_INT, peer, 1, comm, &requests[1]);
        MPI_Waitall(2, requests, (MPI_Status[2]){{0}});
        MPI_Iprobe(peer, 9, comm, &found, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Sendrecv_replace(&got, 1, MPI_INT, peer, 2, peer, 2, comm, MPI_STATUS_IGNORE);
    MPI_Send(&sent, 1, MPI_INT, peer, 3, comm);
    MPI_Mprobe(peer, 3, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&got, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
}

static void put_and_write(MPI_Comm comm)
{
    int *cell;
    MPI_Win window;
    MPI_File file;
    MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, comm, &cell, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_File_open(comm, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, rank * sizeof rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void finished(void)
{
    MPI_Comm comm;
    MPI_Comm_split(WORLD, 0, rank, &comm);
    MPI_Comm_set_name(comm, "pair");
    sysprof_region_begin("exchange");
    exchange(comm, (int)strtol(argument, NULL, 10));
    sysprof_region_end("exchange");
    put_and_write(comm);
    usleep(rank * 120000);
    MPI_Bcast(&(long){0}, 1, MPI_LONG, 1, WORLD);
}

static void mark_the_end(void)
{
    sysprof_mark_value("end", 2);
}

static void probed(void)
{
    finished();
    FILE *file = fopen("notes", "w");
    fputs("text", file);
    fclose(file);
    sysprof_counter("residual", 0.5);
    atexit(mark_the_end);
}

static void die(int number)
{
    (void)number;
    raise(SIGKILL);
}

static void killed(void)
{
    finished();
    signal(SIGALRM, die);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200000}, NULL);
    MPI_Recv(&(int){0}, 1, MPI_INT, 1 - rank, 5, WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    static const struct scenario list[] = {
        SCENARIO(finished), SCENARIO(probed), SCENARIO(killed), {0}};
    return run_scenario(argc, argv, list, MPI_THREAD_SINGLE);
}
