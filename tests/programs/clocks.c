/* Talks for a while, and notes in truth.RANK the real time around each MPI_Comm_size. */
#include "scenario.h"

#include <signal.h>
#include <sys/syscall.h>
#include <time.h>

enum { ROUNDS = 400, MARKS_A_ROUND = 4 };

/* Neither libfaketime nor a time namespace changes this. */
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
        for (long end_ns = true_ns() + 2500000; true_ns() < end_ns;)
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
    static const struct scenario list[] = {SCENARIO(messages), SCENARIO(collectives), {0}};
    return run_scenario(argc, argv, list, MPI_THREAD_SINGLE);
}
