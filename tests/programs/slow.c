/* Planted problems. A culprit prints how long its planted work took in all. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "work.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { STEPS = 15, CULPRIT = 1, MEGABYTE = 1 << 20 };
#define DELAY_S 0.03

static double planted_s;
static char buffer[8 * MEGABYTE];

static void nap(void)
{
    usleep((useconds_t)(DELAY_S * 1e6));
}

__attribute__((noinline)) static void solve_alone(void)
{
    for (double until = MPI_Wtime() + DELAY_S; MPI_Wtime() < until;)
        for (volatile int i = 0; i < 200000; i++)
            ;
}

static void crunch(void)
{
    compute(DELAY_S);
}

static void write_file(void)
{
    int fd = open("checkpoint.h5", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (int i = 0; i < 2; i++)
        CHECK(write(fd, buffer, sizeof buffer) == sizeof buffer);
    CHECK(fsync(fd) == 0 && close(fd) == 0);
}

static void read_file(void)
{
    int fd = open("input.dat", O_RDONLY);
    for (int i = 0; i < 30; i++)
        CHECK(pread(fd, buffer, sizeof buffer, 0) == sizeof buffer);
    close(fd);
}

static void write_with_mpi(void)
{
    MPI_File file;
    MPI_File_open(MPI_COMM_SELF, "own.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                  &file);
    for (int i = 0; i < 2; i++)
        MPI_File_write(file, buffer, sizeof buffer, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_File_close(&file);
}

static void touch(void)
{
    fault(12000);
}

static void nap_and_log(void)
{
    FILE *log = fopen("log.txt", "a");
    CHECK(log && fputs("another step is done\n", log) >= 0 && fclose(log) == 0);
    nap();
}

static void plant(int culprit, void (*work)(void))
{
    double begin = MPI_Wtime();
    if (rank == culprit) {
        work();
        planted_s += MPI_Wtime() - begin;
    }
}

static void meet(void)
{
    int sum = 0;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD); /* @meet */
}

static void tell(void)
{
    if (planted_s > 0)
        printf("planted %d %f\n", rank, planted_s);
}

static void late(void)
{
    static const struct scenario kinds[] = {
        SCENARIO(nap),   SCENARIO(crunch),      SCENARIO(write_file),  SCENARIO(read_file),
        SCENARIO(touch), SCENARIO(nap_and_log), SCENARIO(solve_alone), SCENARIO(write_with_mpi)};
    const struct scenario *kind = kinds;
    while (strcmp(kind->name, argument) != 0)
        CHECK(++kind < kinds + sizeof kinds / sizeof *kinds);
    struct timespec came[STEPS];
    for (int step = 0; step < STEPS; step++) {
        usleep(2000);
        plant(CULPRIT, kind->run);
        clock_gettime(CLOCK_MONOTONIC, &came[step]);
        meet();
    }
    for (int step = 0; step < STEPS; step++)
        printf("came %d %ld.%09ld\n", rank, came[step].tv_sec, came[step].tv_nsec);
    tell();
}

/* The index counts among the cores of the launcher, which may have bound this rank to one. */
static void bind_to(int index)
{
    cpu_set_t allowed, one;
    CHECK(sched_getaffinity(getppid(), sizeof allowed, &allowed) == 0);
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && index-- == 0)
            CPU_SET(cpu, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
}

static atomic_bool is_over;

static void *hog(void *unused)
{
    while (!is_over)
        ;
    return unused;
}

static void preempted(void)
{
    pthread_t thread;
    bind_to(rank);
    CHECK(rank != CULPRIT || pthread_create(&thread, NULL, hog, NULL) == 0);
    for (int step = 0; step < STEPS; step++) {
        double begin = MPI_Wtime();
        crunch();
        planted_s += MPI_Wtime() - begin;
        meet();
    }
    is_over = 1;
    CHECK(rank != CULPRIT || pthread_join(thread, NULL) == 0);
    tell();
}

static void late_sender(void)
{
    for (int step = 0; step < STEPS; step++) {
        plant(CULPRIT, crunch);
        if (rank == CULPRIT)
            MPI_Send(buffer, 8, MPI_BYTE, 0, 0, WORLD); /* @send */
        else
            MPI_Recv(buffer, 8, MPI_BYTE, CULPRIT, 0, WORLD, MPI_STATUS_IGNORE);
    }
    tell();
}

static void late_receiver(void)
{
    for (int step = 0; step < STEPS; step++) {
        plant(CULPRIT, nap);
        if (rank == CULPRIT)
            MPI_Recv(buffer, MEGABYTE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE); /* @receive */
        else
            MPI_Send(buffer, MEGABYTE, MPI_BYTE, CULPRIT, 0, WORLD);
    }
    tell();
}

static void polling(void)
{
    for (int step = 0; step < STEPS; step++) {
        plant(CULPRIT, nap);
        if (rank == CULPRIT) {
            MPI_Send(buffer, 8, MPI_BYTE, 0, 0, WORLD); /* @polled */
            continue;
        }
        for (int has_come = 0; !has_come;)
            MPI_Iprobe(CULPRIT, 0, WORLD, &has_come, MPI_STATUS_IGNORE); /* @poll */
        MPI_Recv(buffer, 8, MPI_BYTE, CULPRIT, 0, WORLD, MPI_STATUS_IGNORE);
    }
    tell();
}

static void pipeline(void)
{
    for (int step = 0; step < 2 * STEPS; step++) {
        if (rank > 0)
            MPI_Recv(buffer, 8, MPI_BYTE, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
        usleep(3000);
        plant(0, nap);
        if (rank + 1 < ranks)
            MPI_Send(buffer, 8, MPI_BYTE, rank + 1, 0, WORLD); /* @stage */
    }
    tell();
}

/* The delay spreads around a ring, and then everybody meets. */
static void halo(void)
{
    for (int step = 0; step < STEPS; step++) {
        MPI_Request requests[2];
        int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
        MPI_Irecv(buffer, 65536, MPI_BYTE, left, 0, WORLD, &requests[0]);
        usleep(2000);
        plant(CULPRIT, nap);
        MPI_Isend(buffer + MEGABYTE, 65536, MPI_BYTE, right, 0, WORLD, &requests[1]); /* @halo */
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        meet();
    }
    tell();
}

static void phases(void)
{
    for (int step = 0; step < 2 * STEPS; step++) {
        plant(step < 2 * STEPS / 3 ? 0 : 2, step < 2 * STEPS / 3 ? nap : crunch);
        meet();
    }
    tell();
}

static void two_culprits(void)
{
    for (int step = 0; step < STEPS; step++) {
        plant(2, nap);
        plant(3, nap);
        usleep(rank == 3 ? 1500 : 500);
        meet();
    }
    tell();
}

static void rarely(void)
{
    for (int step = 0; step < 100; step++) {
        usleep(1000);
        for (int i = 0; step % 25 == 0 && i < 3; i++)
            plant(CULPRIT, nap);
        meet();
    }
    tell();
}

/* The culprit passes the data on, so others leave late through no fault of theirs. */
static void tree(void)
{
    for (int step = 0; step < STEPS; step++) {
        usleep(rank ? 1000 : 2000);
        plant(CULPRIT, nap);
        MPI_Bcast(buffer, 8, MPI_BYTE, 0, WORLD); /* @tree */
        meet();
    }
    tell();
}

static void shared_file(void)
{
    MPI_File file;
    MPI_File_open(WORLD, "all.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    for (int step = 0; step < STEPS; step++) {
        plant(CULPRIT, nap);
        MPI_File_write_at_all(file, 8L * rank, buffer, 8, MPI_BYTE, MPI_STATUS_IGNORE); /* @file */
    }
    MPI_File_close(&file);
    tell();
}

static void nonblocking(void)
{
    for (int step = 0; step < STEPS; step++) {
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, buffer, MEGABYTE / 16, MPI_INT, MPI_SUM, WORLD, &request);
        plant(CULPRIT, nap);
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* @awaited */
    }
    tell();
}

static void no_meeting(void)
{
    for (int step = 0; step < STEPS; step++)
        plant(CULPRIT, crunch);
    tell();
}

static void one_core(void)
{
    bind_to(0);
    for (int step = 0; step < STEPS; step++) {
        crunch();
        meet();
    }
}

static void flood(void)
{
    for (int i = 0; i < 400000; i++)
        if (rank == CULPRIT)
            MPI_Send(buffer, 8, MPI_BYTE, 0, 0, WORLD); /* @flood */
        else
            MPI_Recv(buffer, 8, MPI_BYTE, CULPRIT, 0, WORLD, MPI_STATUS_IGNORE);
}

static void full_memory(void)
{
    if (rank == 0)
        touch_pages((size_t)strtol(argument, NULL, 10) * MEGABYTE / (size_t)getpagesize());
    usleep(1200000);
}

static void balanced(void)
{
    for (int step = 0; step < STEPS; step++) {
        if (*argument)
            nap();
        else
            crunch();
        MPI_Sendrecv_replace(buffer, 4096, MPI_BYTE, (rank + 1) % ranks, 0,
                             (rank + ranks - 1) % ranks, 0, WORLD, MPI_STATUS_IGNORE);
        meet();
    }
}

int main(int argc, char **argv)
{
    static const struct scenario list[] = {SCENARIO(late),
                                           SCENARIO(preempted),
                                           SCENARIO(late_sender),
                                           SCENARIO(late_receiver),
                                           SCENARIO(polling),
                                           SCENARIO(pipeline),
                                           SCENARIO(halo),
                                           SCENARIO(phases),
                                           SCENARIO(two_culprits),
                                           SCENARIO(rarely),
                                           SCENARIO(tree),
                                           SCENARIO(shared_file),
                                           SCENARIO(nonblocking),
                                           SCENARIO(no_meeting),
                                           SCENARIO(one_core),
                                           SCENARIO(flood),
                                           SCENARIO(full_memory),
                                           SCENARIO(balanced),
                                           {0}};
    return run_scenario(argc, argv, list, MPI_THREAD_FUNNELED);
}
