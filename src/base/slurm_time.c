#include "base/slurm_time.h"

#include "base/host.h"
#include "base/macros.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_MS = 2000 };

/* As in 1-02:03:04, 02:03:04 or 3:04. */
static int64_t parse_duration(const char *text)
{
    int64_t days = 0, seconds = 0;
    for (char *end;; text = end + 1) {
        long number = strtol(text, &end, 10);
        if (end == text || number < 0 || number > 100000 || seconds > INT32_MAX)
            return INT32_MAX;
        if (*end == '-')
            days = number;
        else
            seconds = seconds * 60 + number;
        if (*end != '-' && *end != ':')
            return MIN(days * 86400 + seconds, INT32_MAX);
    }
}

static pid_t start_squeue(long job, int out)
{
    char id[32];
    pid_t child = -1;
    posix_spawn_file_actions_t actions;
    text_format(id, sizeof id, "%ld", job);
    char *words[] = {"squeue", "--noheader", "--format=%L", "--jobs", id, NULL};
    if (posix_spawn_file_actions_init(&actions) != 0)
        return -1;
    if (posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO) != 0 ||
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) != 0 ||
        posix_spawnp(&child, words[0], &actions, NULL, words, environ) != 0)
        child = -1;
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

static int64_t ask_squeue(long job)
{
    char answer[64] = "";
    int ends[2];
    struct sigaction on_child;
    /* The application must not hear of a child that is not its own. */
    if (sigaction(SIGCHLD, NULL, &on_child) != 0 || on_child.sa_handler != SIG_DFL ||
        pipe2(ends, O_CLOEXEC) != 0)
        return INT32_MAX;
    pid_t child = start_squeue(job, ends[1]);
    close(ends[1]);
    if (child > 0) {
        if (poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, PATIENCE_MS) != 1 ||
            read(ends[0], answer, sizeof answer - 1) < 0)
            *answer = '\0';
        kill(child, SIGKILL);
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
            ;
    }
    close(ends[0]);
    return parse_duration(answer);
}

int64_t slurm_seconds_left(bool may_run_squeue)
{
    long end = host_variable_number("SLURM_JOB_END_TIME", 0);
    long job = host_variable_number("SLURM_JOB_ID", 0);
    if (end > 0)
        return MIN(end - time(NULL), INT32_MAX);
    return job > 0 && may_run_squeue ? ask_squeue(job) : INT32_MAX;
}
