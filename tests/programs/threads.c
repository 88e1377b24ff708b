/* Two ranks. */
#include "scenario.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 500 };

static MPI_Request handed_over[THREADS];
static MPI_Comm comms[THREADS];

/* The size tells which thread and round a message is from. */
static void *exchange(void *place)
{
    int tag = (int)((MPI_Comm *)place - comms), out[64] = {0}, in[64];
    MPI_Comm own;
    MPI_Comm_dup(comms[tag], &own);
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Request requests[2];
        MPI_Comm comm = i % 2 ? own : WORLD;
        MPI_Irecv(in, 64, MPI_INT, MPI_ANY_SOURCE, tag, comm, &requests[0]);
        MPI_Isend(out, 1 + tag + i % 50, MPI_INT, 1 - rank, tag, comm, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    static int late[THREADS];
    MPI_Irecv(&late[tag], 1, MPI_INT, 1 - rank, 100 + tag, WORLD, &handed_over[tag]);
    return NULL;
}

static void at_once(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, exchange, &comms[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Send(&i, 1, MPI_INT, 1 - rank, 100 + i, WORLD);
    }
    MPI_Waitall(THREADS, handed_over, MPI_STATUSES_IGNORE);
}

static void *call_once(void *unused)
{
    int size;
    MPI_Comm_size(WORLD, &size);
    return unused;
}

static void print_footprint(void)
{
    long size = 0, resident = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(fscanf(file, "%ld %ld", &size, &resident) == 2);
    fclose(file);
    printf("%ld %ld\n", size * getpagesize(), resident * getpagesize());
}

static void one_after_another(void)
{
    for (int i = 1; i <= 5000; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, call_once, NULL) == 0);
        pthread_join(thread, NULL);
        if (i == 500 || i == 5000)
            print_footprint();
    }
}

int main(int argc, char **argv)
{
    static const struct scenario list[] = {SCENARIO(at_once), SCENARIO(one_after_another), {0}};
    return run_scenario(argc, argv, list, MPI_THREAD_MULTIPLE);
}
