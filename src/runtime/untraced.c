/* The first process may be a script, whose job starts in a descendant. So it holds a file in
 * memory, at a descriptor that its descendants know, and one that starts a job leaves a byte there.
 */
#include "runtime/untraced.h"

#include "base/file.h"
#include "base/host.h"
#include "base/slurm_job.h"
#include "base/text.h"
#include "runtime/alone.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define FLAG_NAME "sysprof-job-started"

enum { FLAG_FD = 250, MAX_GENERATIONS = 16 };

static _Atomic pid_t watched_pid;
static struct stat flag; /* its inode is 0 if there is none */
static const char *_Atomic known_cause;

static bool is_first_process(void)
{
    if (host_launcher_rank() != 0 || getenv(PLUGIN_UNASKED_VARIABLE))
        return false;
    if (text_starts_with(program_invocation_short_name, "sysprof-"))
        return false;
    return alone_is_started_program() || (host_has_process_manager() && host_parent_is_launcher());
}

static bool make_flag_file(void)
{
    int first = memfd_create(FLAG_NAME, MFD_CLOEXEC);
    if (first < 0)
        return false;
    int fd = fcntl(first, F_DUPFD_CLOEXEC, FLAG_FD);
    close(first);
    if (fd == FLAG_FD)
        return fstat(fd, &flag) == 0;
    if (fd >= 0)
        close(fd);
    return false;
}

void untraced_watch(bool has_mpi)
{
    if (is_first_process() && (has_mpi || make_flag_file()))
        watched_pid = getpid();
}

static bool holds_flag_file(struct stat *status)
{
    return flag.st_ino && fstat(FLAG_FD, status) == 0 && status->st_ino == flag.st_ino &&
           status->st_dev == flag.st_dev;
}

static void tell_ancestor(uint32_t pid)
{
    char path[64], target[64] = "";
    text_format(path, sizeof path, "/proc/%u/fd/%d", pid, FLAG_FD);
    if (readlink(path, target, sizeof target - 1) < 0 || !strstr(target, "/memfd:" FLAG_NAME))
        return;
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    file_write_at(fd, "", 1, 0);
    close(fd);
}

void untraced_dismiss(void)
{
    static atomic_bool is_done;
    if (atomic_exchange(&is_done, true))
        return;
    if (holds_flag_file(&(struct stat){0}))
        close(FLAG_FD);
    if (atomic_exchange(&watched_pid, 0) == getpid())
        return;
    /* Past a launcher's daemon too: the first process may itself be mpirun, or a script. */
    uint32_t ancestor = (uint32_t)getppid();
    for (int generation = 0; ancestor > 1 && generation < MAX_GENERATIONS; generation++) {
        tell_ancestor(ancestor);
        ancestor = host_process_parent(ancestor);
    }
}

void untraced_say(const char *format, ...)
{
    static atomic_bool has_said;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    untraced_dismiss();
    if (!atomic_exchange(&has_said, true) && host_launcher_rank() == 0)
        log_message("%s", text);
}

void untraced_note_cause(const char *cause)
{
    known_cause = cause;
}

void untraced_check(void)
{
    struct stat status;
    if (!watched_pid || watched_pid != getpid())
        return;
    watched_pid = 0;
    if (flag.st_ino && (!holds_flag_file(&status) || status.st_size > 0))
        return;
    log_message("there is no trace of %s: %s", program_invocation_short_name,
                known_cause ? known_cause
                            : "it did not start MPI, or has an MPI that cannot be traced, such as "
                              "one that is linked statically or opened with dlmopen");
}
