/* Talks for a while, and notes in truth.RANK the real time around each MPI_Comm_size. */
#include "scenario.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <time.h>

enum { ROUNDS = 400, MARKS_A_ROUND = 4 };
static long pause_ns = 2500000;

/* Neither wandering_clock.c nor a time namespace changes this. */
static long true_ns(void)
{
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void talk(void (*exchange)(void))
{
    char name[32];
    snprintf(name, sizeof name, "truth.%d", rank);
    FILE *truth = fopen(name, "w");
    CHECK(truth != NULL);
    for (int round = 0; round < ROUNDS; round++) {
        for (long end_ns = true_ns() + pause_ns; true_ns() < end_ns;)
            ;
        for (int i = 0; i < MARKS_A_ROUND; i++) {
            exchange();
            long before_ns = true_ns();
            MPI_Comm_size(WORLD, &ranks);
            long after_ns = true_ns();
            fprintf(truth, "%ld %ld\n", before_ns, after_ns);
        }
    }
    fclose(truth);
    MPI_Barrier(WORLD);
    if (strcmp(argument, "killed") == 0)
        raise(SIGKILL);
}

static void pass_token(void)
{
    int token = 0;
    if (rank == 0)
        MPI_Send(&token, 1, MPI_INT, 1, 0, WORLD);
    MPI_Recv(&token, 1, MPI_INT, (rank + ranks - 1) % ranks, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank != 0)
        MPI_Send(&token, 1, MPI_INT, (rank + 1) % ranks, 0, WORLD);
}

static void add_up(void)
{
    MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, WORLD);
}

int private_send(const void *data, int peer) __attribute__((weak));

static void send_one_way(void)
{
    static int count;
    bool is_hidden = strcmp(argument, "hidden") == 0 && ++count == 20;
    if (rank == 0 && is_hidden)
        private_send(&count, 1);
    else if (rank == 0)
        MPI_Send(&count, 1, MPI_INT, 1, 0, WORLD);
    else
        MPI_Recv(&(int){0}, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void spread_and_gather(void)
{
    MPI_Bcast(&(int){0}, 1, MPI_INT, 0, WORLD);
    MPI_Reduce(&rank, &(int){0}, 1, MPI_INT, MPI_SUM, 0, WORLD);
}

static void one_way(void)
{
    pause_ns = rank ? 0 : pause_ns;
    talk(send_one_way);
}

static void rooted(void)
{
    talk(spread_and_gather);
}

static void messages(void)
{
    talk(pass_token);
}

static void collectives(void)
{
    talk(add_up);
}

int main(int argc, char **argv)
{
    static const struct scenario list[] = {
        SCENARIO(messages), SCENARIO(collectives), SCENARIO(one_way), SCENARIO(rooted), {0}};
    return run_scenario(argc, argv, list, MPI_THREAD_SINGLE);
}
