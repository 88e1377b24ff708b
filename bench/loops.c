/* loops self|halo|poll|threads|empty CALLS: prints the nanoseconds that one MPI call takes, on
 * average, and each rank's peak memory before MPI_Finalize. */
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WARM_UP_CALLS = 10000, EDGE = 8, THREADS = 4 };

struct loop {
    int (*step)(struct loop *); /* returns how many calls it made */
    int rank, ranks;
    MPI_Comm comm;
    MPI_Request pending;
    long wanted, calls;
};

static int to_self(struct loop *loop)
{
    int in, out = 0;
    MPI_Request request;
    MPI_Irecv(&in, 1, MPI_INT, loop->rank, 0, loop->comm, &request);
    MPI_Send(&out, 1, MPI_INT, loop->rank, 0, loop->comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return 3;
}

static int halo(struct loop *loop)
{
    static double edges[4][EDGE];
    int left = (loop->rank + loop->ranks - 1) % loop->ranks, right = (loop->rank + 1) % loop->ranks;
    MPI_Request requests[4];
    MPI_Irecv(edges[0], EDGE, MPI_DOUBLE, left, 0, loop->comm, &requests[0]);
    MPI_Irecv(edges[1], EDGE, MPI_DOUBLE, right, 1, loop->comm, &requests[1]);
    MPI_Isend(edges[2], EDGE, MPI_DOUBLE, right, 0, loop->comm, &requests[2]);
    MPI_Isend(edges[3], EDGE, MPI_DOUBLE, left, 1, loop->comm, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    return 5;
}

static int failed_poll(struct loop *loop)
{
    int flag;
    MPI_Test(&loop->pending, &flag, MPI_STATUS_IGNORE);
    return 1;
}

static double now_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

/* The guard on instructions counts those inside this function. */
__attribute__((noinline)) static void *measured_loop(void *argument)
{
    struct loop *loop = argument;
    long calls = 0;
    while (calls < loop->wanted)
        calls += loop->step(loop);
    loop->calls = calls;
    return NULL;
}

static double time_alone(struct loop *loop)
{
    for (long warm = 0; warm < WARM_UP_CALLS;)
        warm += loop->step(loop);
    MPI_Barrier(MPI_COMM_WORLD);
    double begin = now_ns(CLOCK_MONOTONIC);
    measured_loop(loop);
    return (now_ns(CLOCK_MONOTONIC) - begin) / (double)loop->calls;
}

static double time_polls(struct loop *loop)
{
    int in, out = 0;
    loop->step = failed_poll;
    MPI_Irecv(&in, 1, MPI_INT, loop->rank, 0, loop->comm, &loop->pending);
    double ns = time_alone(loop);
    MPI_Send(&out, 1, MPI_INT, loop->rank, 0, loop->comm);
    MPI_Wait(&loop->pending, MPI_STATUS_IGNORE);
    return ns;
}

/* In CPU time, since there may be fewer cores than threads. */
static double time_threads(const struct loop *model)
{
    struct loop loops[THREADS];
    pthread_t threads[THREADS];
    long calls = 0;
    for (int i = 0; i < THREADS; i++) {
        loops[i] = *model;
        loops[i].wanted /= THREADS;
        MPI_Comm_dup(model->comm, &loops[i].comm);
    }
    for (long warm = 0; warm < WARM_UP_CALLS;)
        warm += to_self(&loops[warm % THREADS]);
    double begin = now_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, measured_loop, &loops[i]))
            MPI_Abort(MPI_COMM_WORLD, 1);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        calls += loops[i].calls;
    }
    return (now_ns(CLOCK_PROCESS_CPUTIME_ID) - begin) / (double)calls;
}

static void print_peak_memory(void)
{
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strstr(line, "VmHWM:") == line)
            fputs(line, stdout);
    if (status)
        fclose(status);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const char *name = argv[1];
    bool has_threads = strcmp(name, "threads") == 0;
    struct loop loop = {.step = strcmp(name, "halo") == 0 ? halo : to_self,
                        .comm = MPI_COMM_WORLD,
                        .wanted = strtol(argv[2], NULL, 10)};
    int provided;
    MPI_Init_thread(&argc, &argv, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &loop.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &loop.ranks);
    if (strcmp(name, "empty") != 0) {
        double ns = has_threads                 ? time_threads(&loop)
                    : strcmp(name, "poll") == 0 ? time_polls(&loop)
                                                : time_alone(&loop);
        if (loop.rank == 0)
            printf("ns_per_call %.2f\n", ns);
        print_peak_memory();
    }
    MPI_Finalize();
    return 0;
}
