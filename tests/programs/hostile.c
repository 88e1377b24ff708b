/* Things that an application may do to its process, between two stretches of checked work. */
#include "progress.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { STEPS = 30000 };

static long status_kilobytes(const char *field)
{
    char text[4096] = "";
    int fd = open("/proc/self/status", O_RDONLY);
    CHECK(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return strtol(strstr(text, field) + strlen(field), NULL, 10);
}

static void limit(int resource, rlim_t value)
{
    struct rlimit limits;
    getrlimit(resource, &limits);
    limits.rlim_cur = value;
    CHECK(setrlimit(resource, &limits) == 0);
}

static void begin(void)
{
    start_progress();
    take_steps(STEPS);
}

static void nothing(void)
{
    begin();
    take_steps(STEPS);
}

static void run_command(void)
{
    begin();
    CHECK(rank > 0 || system(argument) == 0);
    take_steps(STEPS);
}

static void fork_children(void)
{
    begin();
    for (int i = 0; i < 3; i++) {
        int status, flag;
        pid_t child = fork();
        if (child == 0) {
            MPI_Initialized(&flag);
            if (i == 0)
                execlp("true", "true", NULL);
            (i == 1 ? exit : _exit)(0);
        }
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    CHECK(chdir("/") == 0);
    take_steps(STEPS);
}

/* The MPI library's own descriptors are spared, since it would not survive. Each of the others
 * is replaced by a file of the application's, which must stay as it is. */
static void take_over_descriptors(void)
{
    begin();
    char name[32];
    snprintf(name, sizeof name, "own.%d", rank);
    int own = open(name, O_RDWR | O_CREAT, 0600), taken[16], count = 0;
    for (int fd = 3; fd < 4096 && count < 16; fd++) {
        char link[64], target[4096] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, target, sizeof target - 1) > 0 &&
            (strstr(target, "/spool/") || strncmp(target, "/proc/", 6) == 0))
            taken[count++] = dup2(own, fd);
    }
    take_steps(STEPS);
    usleep(250000);
    CHECK(count >= 2);
    for (struct stat status; count-- > 0;)
        CHECK(fstat(taken[count], &status) == 0 && status.st_size == 0 && S_ISREG(status.st_mode));
}

static void close_everything_and_exit(void)
{
    begin();
    for (int fd = 3; fd < 4096; fd++)
        close(fd);
    for (int i = 0; i < STEPS; i++)
        MPI_Comm_rank(WORLD, &rank);
    exit(0);
}

static void use_up_descriptors(void)
{
    begin();
    limit(RLIMIT_NOFILE, 128);
    while (dup(STDERR_FILENO) >= 0)
        continue;
    take_steps(STEPS);
}

static void limit_file_size(void)
{
    begin();
    if (rank == 1)
        limit(RLIMIT_FSIZE, 100000);
    take_steps(STEPS);
}

static void limit_address_space(void)
{
    begin();
    limit(RLIMIT_AS, (status_kilobytes("VmSize:") + strtol(argument, NULL, 10)) * 1024);
    take_steps(STEPS);
}

static void fill_memory(void)
{
    size_t size = (size_t)strtol(argument, NULL, 10) << 20;
    begin();
    memset(mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, size);
}

static void watch_memory(void)
{
    start_progress();
    take_steps(100000);
    long early = status_kilobytes("VmRSS:");
    take_steps(900000);
    printf("%ld\n", status_kilobytes("VmRSS:") - early);
}

int main(int argc, char **argv)
{
    static const struct scenario list[] = {
        SCENARIO(nothing),
        SCENARIO(run_command),
        SCENARIO(fork_children),
        SCENARIO(take_over_descriptors),
        SCENARIO(close_everything_and_exit),
        SCENARIO(use_up_descriptors),
        SCENARIO(limit_file_size),
        SCENARIO(limit_address_space),
        SCENARIO(fill_memory),
        SCENARIO(watch_memory),
        {0},
    };
    return run_scenario(argc, argv, list, MPI_THREAD_SINGLE);
}
