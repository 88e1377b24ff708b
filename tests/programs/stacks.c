/* Known shares of time, for sampling to find. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "work.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#define PLANTED(name, work)                                                                        \
    __attribute__((noinline)) static void name(void)                                               \
    {                                                                                              \
        work;                                                                                      \
        __asm__ volatile("");                                                                      \
    }

PLANTED(seventy, compute(0.07))
PLANTED(thirty, compute(0.03))
PLANTED(asleep, usleep(100000))
PLANTED(many_faults, fault(7000))
PLANTED(few_faults, fault(3000))

static void split(void)
{
    for (int i = 0; i < 10; i++) {
        seventy();
        thirty();
    }
}

static void *split_with_signals_blocked(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    split();
    return unused;
}

static void in_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, split_with_signals_blocked, NULL);
    pthread_join(thread, NULL);
}

static void *short_life(void *unused)
{
    compute(0.007);
    return unused;
}

static void short_lives(void)
{
    for (int i = 0; i < 150; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, short_life, NULL);
        pthread_join(thread, NULL);
    }
}

static void sleeps(void)
{
    for (int i = 0; i < 5; i++) {
        seventy();
        asleep();
    }
}

static void faults(void)
{
    many_faults();
    few_faults();
}

static int requests[2], replies[2];

static void *answer(void *unused)
{
    char byte;
    ssize_t got;
    while ((got = read(requests[0], &byte, 1)) == 1)
        CHECK(usleep(20) == 0 && write(replies[1], &byte, 1) == 1);
    CHECK(got == 0);
    return unused;
}

static void *block_often(void *unused)
{
    sem_t never;
    sem_init(&never, 0, 0);
    for (int i = 0; i < 1000; i++) {
        struct timespec soon;
        compute(0.0001);
        CHECK(usleep(10) == 0);
        CHECK(ppoll(NULL, 0, &(struct timespec){0, 10000}, NULL) == 0);
        CHECK(poll(NULL, 0, i % 20 == 0) == 0);
        clock_gettime(CLOCK_REALTIME, &soon);
        soon.tv_nsec += soon.tv_nsec < 999000000 ? 20000 : 0;
        CHECK(sem_timedwait(&never, &soon) == -1 && errno == ETIMEDOUT);
    }
    return unused;
}

static void blocks(void)
{
    pthread_t answering, blocking;
    char byte = 0;
    CHECK(pipe(requests) == 0 && pipe(replies) == 0);
    pthread_create(&answering, NULL, answer, NULL);
    pthread_create(&blocking, NULL, block_often, NULL);
    for (int i = 0; i < 2000; i++) {
        compute(0.00005);
        CHECK(write(requests[1], &byte, 1) == 1);
        CHECK(poll(&(struct pollfd){replies[0], POLLIN}, 1, -1) == 1);
        CHECK(read(replies[0], &byte, 1) == 1);
    }
    close(requests[1]);
    pthread_join(answering, NULL);
    pthread_join(blocking, NULL);
}

/* The allocator and the loader hold locks that a careless handler would want. */
static void *churn(void *unused)
{
    for (size_t i = 0; i < 20; i++) {
        void *library = dlopen("libz.so.1", RTLD_NOW);
        for (size_t size = 1; size < 200000; size += 997) {
            void *volatile block = malloc(size);
            free(block);
        }
        fclose(fopen("/dev/null", "w"));
        dlclose(library);
    }
    return unused;
}

static void churns(void)
{
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, churn, NULL);
        churn(NULL);
        MPI_Barrier(WORLD);
        pthread_join(thread, NULL);
    }
}

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    signals += number != 0;
}

static void own_signal(void)
{
    seventy();
    signal(SIGURG, count_signal);
    if (strcmp(argument, "both") == 0)
        signal(SIGWINCH, count_signal);
    for (int i = 0; i < 4; i++)
        seventy();
    printf("%d signals\n", signals);
}

static void alternate_stack(void)
{
    static char memory[32768];
    enum { SMALL = 6144 };
    stack_t small = {.ss_sp = memory + sizeof memory - SMALL, .ss_size = SMALL}, before;
    CHECK(sigaltstack(&small, &before) == 0);
    seventy();
    sigaltstack(&before, NULL);
    for (size_t i = 0; i < sizeof memory; i++)
        CHECK(!memory[i]);
}

static void reopens_input(void)
{
    int watch = inotify_init1(IN_NONBLOCK);
    char path[64], events[4096];
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", getpid());
    CHECK(inotify_add_watch(watch, path, IN_OPEN) >= 0);
    for (int i = 0; i < 500; i++) {
        close(STDIN_FILENO);
        usleep(100);
        CHECK(open("/dev/null", O_RDONLY) == STDIN_FILENO);
    }
    CHECK(read(watch, events, sizeof events) < 0);
}

static void reads_signal(void)
{
    sigset_t all, urgent;
    sigfillset(&all);
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    sigprocmask(SIG_BLOCK, strcmp(argument, "all") ? &urgent : &all, NULL);
    struct pollfd ready = {signalfd(-1, &urgent, 0), POLLIN};
    seventy();
    CHECK(poll(&ready, 1, 0) == 0 && raise(SIGURG) == 0 && poll(&ready, 1, 0) == 1);
}

static pthread_t early_thread;
static sem_t has_begun, may_go;

static void *wait_with_no_mask(void *is_hidden)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    if (is_hidden)
        syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, NSIG / 8);
    sem_post(&has_begun);
    sem_wait(&may_go);
    for (int i = 0; i < 3; i++)
        seventy();
    CHECK(ppoll(NULL, 0, &(struct timespec){0, 1000}, &none) == 0);
    return NULL;
}

static void start_early_thread(char *is_hidden)
{
    sigset_t all, before;
    sigfillset(&all);
    sem_init(&has_begun, 0, 0);
    sem_init(&may_go, 0, 0);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_create(&early_thread, NULL, wait_with_no_mask, is_hidden);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    sem_wait(&has_begun);
}

static void early(void)
{
    sem_post(&may_go);
    pthread_join(early_thread, NULL);
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        asleep();
        return 0;
    }
    if (strcmp(argv[1], "early") == 0)
        start_early_thread(argv[2]);
    static const struct scenario list[] = {SCENARIO(split),
                                           SCENARIO(in_thread),
                                           SCENARIO(sleeps),
                                           SCENARIO(faults),
                                           SCENARIO(blocks),
                                           SCENARIO(churns),
                                           SCENARIO(own_signal),
                                           SCENARIO(reopens_input),
                                           SCENARIO(short_lives),
                                           SCENARIO(reads_signal),
                                           SCENARIO(early),
                                           SCENARIO(alternate_stack),
                                           {0}};
    return run_scenario(argc, argv, list, MPI_THREAD_FUNNELED);
}
