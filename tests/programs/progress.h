/* Each rank keeps its PID and its number of finished steps in a mapped file, which outlives it. */
#ifndef PROGRESS_H
#define PROGRESS_H

#include "scenario.h"

#include <fcntl.h>
#include <sys/mman.h>

static volatile struct {
    long pid, steps, is_ready;
} * progress;

static inline void start_progress(void)
{
    char name[32];
    snprintf(name, sizeof name, "progress.%d", rank);
    int fd = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(ftruncate(fd, sizeof *progress) == 0);
    progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(progress != MAP_FAILED && close(fd) == 0);
    progress->pid = getpid();
}

/* One step is one call. */
static inline void take_steps(long count)
{
    for (long step = 0; step < count; step++) {
        long got = -1;
        MPI_Sendrecv(&step, 1, MPI_LONG, (rank + 1) % ranks, 0, &got, 1, MPI_LONG,
                     (rank + ranks - 1) % ranks, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(got == step);
        progress->steps++;
    }
}

#endif
