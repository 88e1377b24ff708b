/* Prints the nanoseconds that each of several calls takes, as lines of NAME TIME. */
#include <fcntl.h>
#include <float.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysprof-mpi.h>
#include <unistd.h>

#define STEP __attribute__((noinline, no_instrument_function)) static void

/* A batch is long enough to hold its share of writes to the spool. */
enum { BATCHES = 9, CALLS = 20000 };

static int null_fd;
static void *volatile block;

STEP mpi_call(void)
{
    MPI_Barrier(MPI_COMM_SELF);
    __asm__ volatile("");
}

STEP io(void)
{
    if (write(null_fd, "", 1) != 1)
        abort();
}

STEP small_malloc(void)
{
    free(block = malloc(64));
}

STEP large_malloc(void)
{
    free(block = malloc(65536));
}

STEP yield(void)
{
    sched_yield();
}

STEP mutex(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

STEP critical(void)
{
#pragma omp critical
    block = NULL;
}

__attribute__((noinline)) static void function(void)
{
    block = NULL;
}

STEP region(void)
{
    sysprof_region_begin("step");
    sysprof_region_end("step");
}

STEP arithmetic(void)
{
    unsigned long product = 3;
    for (int i = 0; i < 1000; i++) {
        product *= product;
        __asm__ volatile("" : "+r"(product));
    }
}

STEP measure(const char *name, void (*step)(void))
{
    double least = DBL_MAX;
    for (int batch = 0; batch < BATCHES; batch++) {
        double begin = MPI_Wtime();
        for (int i = 0; i < CALLS; i++)
            step();
        double time = 1e9 * (MPI_Wtime() - begin) / CALLS;
        least = time < least ? time : least;
    }
    printf("%s %.2f\n", name, least);
}
#define MEASURE(step) measure(#step, step)

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    null_fd = open("/dev/null", O_WRONLY);
    MEASURE(mpi_call);
    MEASURE(io);
    MEASURE(small_malloc);
    MEASURE(large_malloc);
    MEASURE(yield);
    MEASURE(mutex);
    MEASURE(critical);
    MEASURE(function);
    MEASURE(region);
    MEASURE(arithmetic);
    MPI_Finalize();
    return 0;
}
