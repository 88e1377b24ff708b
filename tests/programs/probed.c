/* Known I/O, allocations, system calls and threads. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define STEP __attribute__((noinline)) static void
#define NO_TAIL_CALL() __asm__ volatile("")

static char data[4096];
static void *volatile block;

static void posix(void)
{
    int fd = open("a <b>.dat", O_RDWR | O_CREAT, 0600);
    for (int i = 0; i < 3; i++)
        CHECK(write(fd, data, 1000) == 1000);
    CHECK(pwrite(fd, data, 24, 3000) == 24);
    CHECK(writev(fd, (struct iovec[]){{data, 5}, {data, 6}}, 2) == 11);
    CHECK(fsync(fd) == 0 && pread(fd, data, sizeof data, 2024) == 1000 && close(fd) == 0);
    CHECK(open("absent", O_RDONLY) == -1 && errno == ENOENT);
    CHECK(open("other.dat", O_RDONLY | O_CREAT, 0600) == fd);
    errno = EDOM;
    CHECK(read(fd, data, 10) == 0 && errno == EDOM);
    CHECK(write(fd, data, 10) == -1 && errno == EBADF);
    close(fd);
}

static void stdio(void)
{
    FILE *file = fopen("text.txt", "w+");
    CHECK(fprintf(file, "%.2f %d\n", 1.5, 42 + rank) == 8 && fwrite(data, 8, 100, file) == 100);
    fflush(file);
    rewind(file);
    CHECK(fgets(data, sizeof data, file) && strcmp(data, "1.50 42\n") == 0);
    CHECK(fread(data, 4, 1000, file) == 200 && fclose(file) == 0);
}

static void other_io(void)
{
    int number, in = open("in.txt", O_RDWR | O_CREAT, 0600), out = creat("out.txt", 0600);
    CHECK(dprintf(in, "%d 345\n", 12 + rank) == 7);
    CHECK(sendfile(out, in, &(off_t){0}, 5) == 5);
    CHECK(copy_file_range(in, &(off64_t){0}, out, NULL, 100, 0) == 7);
    FILE *file = fopen("in.txt", "r");
    while (fscanf(file, "%d", &number) == 1)
        ;
    CHECK(number == 345 && tmpfile());
}

static void shrinks(void)
{
    block = malloc(20000);
    free(block = realloc(block, 10));
    block = malloc(30000);
    block = realloc(block, 0); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
}

static void mpi_file(void)
{
    MPI_File file;
    MPI_File_open(WORLD, "mpi.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, 0, data, 777, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    for (int i = 0; i < 3000; i++) /* so that the tracer writes */
        MPI_Barrier(WORLD);
}

static void memory(void)
{
    free(block = malloc(9999));
    free(block = malloc(10000));
    block = calloc(100, 300);
    block = realloc(block, 50000);
    free(block);
    void *aligned;
    CHECK(posix_memalign(&aligned, 4096, 70000) == 0);
    free(block = aligned);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static int is_ready;

static void *worker(void *number)
{
    pthread_setname_np(pthread_self(), number ? "second" : "first");
    pthread_mutex_lock(&mutex);
    is_ready = 1;
    pthread_cond_signal(&condition);
    pthread_mutex_unlock(&mutex);
    usleep(30000);
    if (number)
        pthread_exit(number);
    return number;
}

static void threads(void)
{
    for (char *number = NULL, *result; number < (char *)2; number++) {
        pthread_t thread;
        pthread_mutex_lock(&mutex);
        pthread_create(&thread, NULL, worker, number);
        for (is_ready = 0; !is_ready;)
            pthread_cond_wait(&condition, &mutex);
        pthread_mutex_unlock(&mutex);
        CHECK(pthread_join(thread, (void **)&result) == 0 && result == number);
    }
}

static void syscalls(void)
{
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    for (int i = 0; i < 5; i++)
        sched_yield();
    usleep(20000);
    poll(NULL, 0, 10);
    CHECK(sem_timedwait(&semaphore, &(struct timespec){0}) == -1 && errno == ETIMEDOUT);
}

STEP inner(void)
{
    MPI_Barrier(WORLD);     // @barrier
    fsync(-1);              // @fsync
    block = malloc(100000); // @malloc
    sched_yield();          // @yield
    NO_TAIL_CALL();
}

STEP middle(void)
{
    inner(); // @middle
    NO_TAIL_CALL();
}

STEP one_way(void)
{
    middle(); // @one
    NO_TAIL_CALL();
}

STEP other_way(void)
{
    middle(); // @other
    NO_TAIL_CALL();
    block = NULL;
}

static void callers(void)
{
    for (int i = 0; i < 3; i++) {
        one_way();
        other_way();
    }
}

static sigjmp_buf escape;

static void jump_out(int number)
{
    if (write(STDERR_FILENO, "", 0) != 0)
        _exit(99);
    siglongjmp(escape, number);
}

static void *read_for_ever(void *fd)
{
    return (void *)read(*(int *)fd, data, 1);
}

static void left(void)
{
    int ends[2];
    pthread_t thread;
    void *result;
    CHECK(pipe(ends) == 0);
    signal(SIGUSR1, jump_out);
    for (volatile int i = 0; i < 3; i++) {
        timer_t timer;
        timer_create(CLOCK_MONOTONIC,
                     &(struct sigevent){.sigev_notify = SIGEV_THREAD_ID,
                                        .sigev_signo = SIGUSR1,
                                        ._sigev_un._tid = gettid()},
                     &timer);
        if (!sigsetjmp(escape, 1)) {
            timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 50000000}}, NULL);
            read_for_ever(ends);
        }
    }
    pthread_create(&thread, NULL, read_for_ever, ends);
    usleep(50000);
    pthread_cancel(thread);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

static void child(void)
{
    int status;
    if (!fork()) {
        posix();
        memory();
        exit(7);
    }
    CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 7);
}

static void bindings(void)
{
    Dl_info info;
    CHECK(write(STDOUT_FILENO, "", 0) == 0 && dladdr((void *)write, &info));
    puts(strstr(info.dli_fname, "libc.so") ? "direct" : "hooked");
}

static int (*const volatile fixed[])(int) = {fsync};
static int (*volatile kept)(int) = fsync, (*volatile changed)(int) = fdatasync;

static void pointers(void)
{
    CHECK(fixed[0] == fsync && kept == fsync && changed(0) == 0);
    CHECK(kept(-1) == -1 && fdatasync(-1) == -1);
}

static void plugin(void)
{
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(argument, RTLD_LAZY);
        ((void (*)(void))dlsym(library, "save"))();
        dlclose(library);
    }
}

static void *use_files(void *path)
{
    close(open(path, O_WRONLY | O_CREAT, 0600));
    return __builtin_frame_address(0);
}

static void stack_use(void)
{
    _Alignas(4096) static char stack[1 << 20];
    pthread_attr_t attributes;
    pthread_t thread;
    char *top, *lowest = stack;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    pthread_create(&thread, &attributes, use_files, (void *)argument);
    pthread_join(thread, (void **)&top);
    while (!*lowest)
        lowest++;
    printf("%td\n", top - lowest);
}

static void change_pointer(void)
{
    changed = abs;
}
__attribute__((used,
               section(".preinit_array"))) static void (*before_probes)(void) = change_pointer;

int main(int argc, char **argv)
{
    static const struct scenario list[] = {
        SCENARIO(posix),   SCENARIO(stdio),    SCENARIO(mpi_file),  SCENARIO(memory),
        SCENARIO(threads), SCENARIO(syscalls), SCENARIO(callers),   SCENARIO(left),
        SCENARIO(child),   SCENARIO(plugin),   SCENARIO(bindings),  SCENARIO(other_io),
        SCENARIO(shrinks), SCENARIO(pointers), SCENARIO(stack_use), {0}};
    return run_scenario(argc, argv, list, MPI_THREAD_FUNNELED);
}
