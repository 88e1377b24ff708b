/* After 5,000 steps the last rank ends in the way that the argument names, while the others wait
 * for it. */
#include "progress.h"

#include <signal.h>

enum { STEPS = 5000 };

static int *volatile nowhere;
static volatile sig_atomic_t signals_seen;

static void say_and_exit(int number)
{
    (void)number;
    _exit(write(STDOUT_FILENO, "own handler\n", 12) == 12 ? 17 : 1);
}

static void say_and_raise(int number)
{
    if (write(STDOUT_FILENO, "own handler\n", 12) != 12)
        _exit(1);
    signal(number, SIG_DFL);
    raise(number);
}

static void leave(int number)
{
    exit(number); /* NOLINT: unsafe, but common */
}

static void exit_inside_malloc(void)
{
    static void *blocks[64];
    signal(SIGALRM, leave);
    ualarm(20000, 0);
    for (size_t i = 0;; i++) {
        free(blocks[i % 64]);
        blocks[i % 64] = malloc(2000 + i * 7919 % 30000);
    }
}

static void count_signal(int number)
{
    (void)number;
    signals_seen++;
}

static int recurse(int depth)
{
    volatile char frame[512];
    frame[0] = (char)depth;
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

static void eat_memory(void)
{
    for (int i = 0; i < 1024; i++) {
        char *memory = mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memset(memory, 1, 1 << 20);
    }
}

static int is(const char *how)
{
    return strcmp(argument, how) == 0;
}

static void end_now(void)
{
    if (is("handled_segv"))
        signal(SIGSEGV, say_and_exit);
    if (is("reraised_term"))
        signal(SIGTERM, say_and_raise);
    if (is("kill") || is("reraised_term"))
        raise(is("kill") ? SIGKILL : SIGTERM);
    if (is("segv") || is("handled_segv"))
        *nowhere = 1;
    if (is("overflow"))
        recurse(0);
    if (is("oom"))
        eat_memory();
    if (is("abort"))
        abort();
    if (is("MPI_Abort"))
        MPI_Abort(WORLD, 5); /* @abort */
    if (is("exit"))
        exit(6);
    if (is("_exit"))
        _exit(7);
    if (is("quick_exit"))
        quick_exit(9);
    if (is("abort_past_handler") && signal(SIGABRT, count_signal) != SIG_ERR)
        abort();
    if (is("alarm"))
        raise(SIGALRM);
    if (is("exec"))
        execlp("sh", "sh", "-c", "exit 8", NULL);
}

static void end(void)
{
    start_progress();
    take_steps(STEPS);
    if (rank == ranks - 1 && *argument) {
        usleep(50000); /* for the others to reach their receive */
        end_now();
    }
    progress->is_ready = 1;
    MPI_Recv(&(int){0}, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE); /* @waiting */
}

static void survive_signals(void)
{
    struct sigaction seen;
    sigaction(SIGTERM, NULL, &seen);
    CHECK(seen.sa_handler == SIG_DFL);
    signal(SIGTERM, count_signal);
    signal(SIGUSR2, SIG_IGN);
    raise(SIGTERM);
    raise(SIGUSR2);
    raise(SIGTERM);
    CHECK(signals_seen == 2 && signal(SIGTERM, SIG_DFL) == count_signal);
}

static void run_to_the_end(void)
{
    start_progress();
    progress->is_ready = 1;
    take_steps(strtol(argument, NULL, 10));
}

/* A step each millisecond or so, until it is killed. */
static void plod(void)
{
    start_progress();
    progress->is_ready = 1;
    for (;; usleep(1000))
        take_steps(1);
}

int main(int argc, char **argv)
{
    static const struct scenario list[] = {
        SCENARIO(end),  SCENARIO(survive_signals),    SCENARIO(run_to_the_end),
        SCENARIO(plod), SCENARIO(exit_inside_malloc), {0}};
    return run_scenario(argc, argv, list, MPI_THREAD_SINGLE);
}
