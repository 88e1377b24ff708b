/* Programs whose tags and sizes say which step a call belongs to. */
#include "progress.h"
#include "work.h"

#include <sysprof-mpi.h>

enum { LAG = 7, SIZES = 251 };

static long count(void)
{
    return strtol(argument, NULL, 10);
}

static void exchange(int tag)
{
    MPI_Sendrecv(&tag, 1, MPI_INT, (rank + 1) % ranks, tag, &(int){0}, 1, MPI_INT,
                 (rank + ranks - 1) % ranks, tag, WORLD, MPI_STATUS_IGNORE); /* @exchange */
}

/* Messages are always in flight, on one channel, and only their sizes tell them apart. */
static void pipeline(void)
{
    static char out[SIZES], in[LAG][SIZES];
    MPI_Request requests[LAG];
    start_progress();
    for (long step = 0; step < count() + LAG; step++) {
        if (step >= LAG)
            MPI_Wait(&requests[step % LAG], MPI_STATUS_IGNORE);
        if (step >= count())
            continue;
        MPI_Irecv(in[step % LAG], SIZES, MPI_CHAR, step % 2 ? MPI_ANY_SOURCE : 1 - rank, 0, WORLD,
                  &requests[step % LAG]);
        MPI_Send(out, (int)(1 + step % SIZES), MPI_CHAR, 1 - rank, 0, WORLD); /* @piped */
        for (int i = 0; i < 3 * rank; i++) /* so that the ranks keep different stretches */
            MPI_Comm_rank(WORLD, &rank);
        if (step % 100 == 99)
            MPI_Allreduce(MPI_IN_PLACE, out, (int)(1 + step / 100 % SIZES), MPI_BYTE, MPI_BOR,
                          WORLD);
        progress->steps = step + 1;
    }
}

static void pipeline_then_wait(void)
{
    pipeline();
    progress->is_ready = 1;
    MPI_Recv(&(int){0}, 1, MPI_INT, 1 - rank, 9, WORLD, MPI_STATUS_IGNORE);
}

/* However quick the machine, there is time for the samplers to fill what they keep. */
static void pipeline_then_rest(void)
{
    pipeline();
    usleep(500000);
}

static void pipeline_twice(void)
{
    pipeline();
    usleep(1200000);
    exchange(1);
    pipeline();
    exchange(2);
}

/* The receives are persistent, and older than any pause. */
static void persistent_pipeline(void)
{
    static char out[SIZES], in[LAG][SIZES];
    MPI_Request requests[LAG];
    for (int i = 0; i < LAG; i++)
        MPI_Recv_init(in[i], SIZES, MPI_CHAR, i % 2 ? MPI_ANY_SOURCE : 1 - rank, 0, WORLD,
                      &requests[i]);
    for (long step = 0; step < count() + LAG; step++) {
        MPI_Wait(&requests[step % LAG], MPI_STATUS_IGNORE);
        if (step >= count())
            continue;
        MPI_Start(&requests[step % LAG]);
        MPI_Send(out, (int)(1 + step % SIZES), MPI_CHAR, 1 - rank, 0, WORLD);
        if (step % 100 == 99)
            MPI_Barrier(WORLD);
    }
}

/* The wildcard takes the first message, and says so only at the very end. */
static void late_wildcard(void)
{
    static char first[SIZES], data[SIZES];
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 1)
        MPI_Irecv(first, SIZES, MPI_CHAR, MPI_ANY_SOURCE, 0, WORLD, &request);
    for (long step = rank; step < count(); step++) {
        if (rank == 0)
            MPI_Send(data, (int)(1 + step % SIZES), MPI_CHAR, 1, 0, WORLD);
        else
            MPI_Recv(data, SIZES, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void pass_hidden(void)
{
    for (long i = 0; i < count(); i++)
        MPI_Sendrecv(&i, 1, MPI_LONG, MPI_PROC_NULL, 0, NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD,
                     MPI_STATUS_IGNORE);
}

/* One receive is cancelled, and a wildcard is seen to be done. Both are freed much later. */
static void requests_across_a_pause(void)
{
    static char data[SIZES];
    MPI_Request cancelled, peeked;
    MPI_Pcontrol(0);
    pass_hidden();
    MPI_Irecv(data, SIZES, MPI_CHAR, 1 - rank, 0, WORLD, &cancelled);
    MPI_Cancel(&cancelled);
    MPI_Barrier(WORLD);
    MPI_Irecv(data, SIZES, MPI_CHAR, MPI_ANY_SOURCE, 0, WORLD, &peeked);
    MPI_Send(data, 1, MPI_CHAR, 1 - rank, 0, WORLD);
    for (int is_done = 0; !is_done;)
        MPI_Request_get_status(peeked, &is_done, MPI_STATUS_IGNORE);
    pass_hidden();
    MPI_Pcontrol(1);
    MPI_Request_free(&cancelled);
    MPI_Request_free(&peeked);
    for (int size = 2; size < 6; size++)
        MPI_Sendrecv_replace(data, size, MPI_CHAR, 1 - rank, 0, 1 - rank, 0, WORLD,
                             MPI_STATUS_IGNORE);
}

static void latest_is_paused(void)
{
    MPI_Pcontrol(rank < 2);
    pass_hidden();
    usleep(100000 * rank);
    MPI_Barrier(WORLD);
    pass_hidden();
}

static void hang_after_a_pause(void)
{
    MPI_Request request;
    start_progress();
    MPI_Pcontrol(rank);
    pass_hidden();
    if (rank == 0)
        MPI_Ibarrier(WORLD, &request);
    pass_hidden();
    MPI_Pcontrol(1);
    progress->is_ready = 1;
    if (rank == 0)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Recv(&(int){0}, 1, MPI_INT, 0, 9, WORLD, MPI_STATUS_IGNORE);
}

static void bursts_between_polls(void)
{
    for (int burst = 0; burst <= 3; burst++) {
        usleep(burst ? 150000 : 0);
        for (int i = 0; i < 5; i++)
            MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &(int){0}, MPI_STATUS_IGNORE);
    }
}

static void many_regions(void)
{
    for (long i = 0; i < count(); i++) {
        sysprof_region_begin("step");
        sysprof_region_end("step");
    }
}

static void toggle_file(void)
{
    for (int phase = 0; phase < 4; phase++) {
        if (rank == 0 && phase)
            CHECK(phase % 2 ? close(creat("on", 0600)) == 0 : unlink("on") == 0);
        PMPI_Barrier(WORLD);
        usleep(250000);
        exchange(phase);
        PMPI_Barrier(WORLD);
    }
}

static void ticks(void)
{
    for (int tick = 0; tick < count(); tick++) {
        exchange(tick);
        usleep(10000);
    }
}

static void sleep_then_compute(void)
{
    usleep(700000);
    exchange(0);
    compute(0.7);
    exchange(1);
}

/* The exchange with tag N follows the Nth collective of all ranks. */
static void collectives(void)
{
    MPI_Comm alone;
    MPI_Comm_split(WORLD, rank, 0, &alone);
    for (int number = 1; number <= 12; number++) {
        MPI_Bcast((char[12]){0}, number, MPI_CHAR, 0, WORLD);
        MPI_Barrier(alone);
        exchange(number);
    }
}

static void regions(void)
{
    exchange(0);
    sysprof_region_begin("set up");
    exchange(1);
    sysprof_region_end("set up");
    sysprof_region_begin("solve");
    exchange(2);
    sysprof_region_begin("<inner> \"\xff");
    exchange(3);
    sysprof_region_end("<inner> \"\xff");
    sysprof_region_end("solve");
    exchange(4);
    sysprof_region_begin("write");
    exchange(5);
    sysprof_region_end("write");
}

static void bursts(void)
{
    for (int burst = 1; burst <= 3; burst++) {
        for (int i = 0; i < burst * count(); i++)
            exchange(0);
        usleep(rank ? 150000 : 300000);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario list[] = {SCENARIO(pipeline),
                                           SCENARIO(pipeline_then_wait),
                                           SCENARIO(pipeline_then_rest),
                                           SCENARIO(pipeline_twice),
                                           SCENARIO(toggle_file),
                                           SCENARIO(ticks),
                                           SCENARIO(sleep_then_compute),
                                           SCENARIO(collectives),
                                           SCENARIO(regions),
                                           SCENARIO(bursts),
                                           SCENARIO(persistent_pipeline),
                                           SCENARIO(late_wildcard),
                                           SCENARIO(bursts_between_polls),
                                           SCENARIO(many_regions),
                                           SCENARIO(requests_across_a_pause),
                                           SCENARIO(latest_is_paused),
                                           SCENARIO(hang_after_a_pause),
                                           {0}};
    return run_scenario(argc, argv, list, MPI_THREAD_SINGLE);
}
