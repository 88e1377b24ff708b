/* Work for the samplers to find. Each piece is a region, with rest on both sides. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "progress.h"
#include "work.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sysprof-mpi.h>

enum { REST_US = 150000, MEGABYTE = 1 << 20 };

static char data[MEGABYTE];

static void plant(const char *name, void (*work)(void))
{
    usleep(REST_US);
    sysprof_region_begin(name);
    work();
    sysprof_region_end(name);
    usleep(REST_US);
}

/* So that nobody spins in MPI meanwhile. */
static void meet_asleep(void)
{
    MPI_Request request;
    MPI_Ibarrier(WORLD, &request);
    for (int is_done = 0; !is_done; usleep(20000))
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
}

static void touch(void)
{
    touch_pages(64 * MEGABYTE / (size_t)getpagesize());
}

static void spin(void)
{
    compute(0.3);
}

static void write_and_sync(void)
{
    int fd = creat("written", 0600);
    for (int i = 0; i < 64; i++)
        CHECK(write(fd, data, sizeof data) == sizeof data);
    CHECK(fsync(fd) == 0 && close(fd) == 0);
}

static void nap(void)
{
    for (int i = 0; i < 200; i++)
        usleep(1000);
}

static void send_to_self(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK(bind(fd, (struct sockaddr *)&address, size) == 0 &&
          getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    for (int i = 0; i < 2048; i++)
        CHECK(sendto(fd, data, 32768, 0, (struct sockaddr *)&address, size) ==
              recv(fd, data, 32768, 0));
}

static void everything(void)
{
    plant(rank ? "touch" : "write", rank ? touch : write_and_sync);
    plant(rank ? "spin" : "nap", rank ? spin : nap);
    if (rank == 0)
        plant("send", send_to_self);
    meet_asleep();
}

static void share_a_core(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(strtol(argument, NULL, 10), &cpus);
    CHECK(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
    MPI_Barrier(WORLD);
    plant("spin", spin);
    meet_asleep();
}

static void *nap_in_a_region(void *unused)
{
    pthread_setname_np(pthread_self(), "a \"(nap)\xff");
    plant("nap", nap);
    return unused;
}

static void nap_on_a_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, nap_in_a_region, NULL);
    pthread_join(thread, NULL);
}

static void allocate(void)
{
    usleep(REST_US);
    static char *volatile kept;
    kept = malloc(100 * MEGABYTE);
    CHECK(kept != NULL);
    fault(5000);
}

static void stop_a_while(void)
{
    start_progress();
    progress->is_ready = 1;
    while (access("go", F_OK) != 0)
        usleep(10000);
}

static void *yield_often(void *unused)
{
    for (int i = 0; i < 1500; i++)
        sched_yield();
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    printf("%d %ld\n", gettid(), usage.ru_nivcsw);
    return unused;
}

static void flood_of_switches(void)
{
    cpu_set_t cpus;
    pthread_t threads[2];
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, yield_often, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void leave_a_child(void)
{
    if (fork() == 0) {
        for (int fd = 0; fd <= STDERR_FILENO; fd++)
            close(fd);
        sleep(2);
        _exit(0);
    }
    nap();
}

static void exit_early(void)
{
    nap();
    exit(0);
}

int main(int argc, char **argv)
{
    static const struct scenario list[] = {
        SCENARIO(everything),        SCENARIO(share_a_core),  SCENARIO(nap_on_a_thread),
        SCENARIO(allocate),          SCENARIO(stop_a_while),  SCENARIO(exit_early),
        SCENARIO(flood_of_switches), SCENARIO(leave_a_child), {0}};
    return run_scenario(argc, argv, list, MPI_THREAD_FUNNELED);
}
