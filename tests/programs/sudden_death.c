/* Preloaded, it kills its process at a chosen moment. DIE_IN_WRITE=N does so half-way through the
 * Nth large write, DIE_AT_START before it writes its spool file, and DIE_AT_RENAME=N before the
 * Nth rename of a draft. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static int is_due(const char *variable, long *count)
{
    const char *value = getenv(variable);
    return value && ++*count == strtol(value, NULL, 10);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    static long count;
    if (getenv("DIE_AT_START") && size > 8 && memcmp(data, "sysprofR", 8) == 0) {
        usleep(300000); /* for the others to write theirs */
        raise(SIGKILL);
    }
    if (size > 4096 && is_due("DIE_IN_WRITE", &count)) {
        syscall(SYS_pwrite64, fd, data, size / 2, offset);
        raise(SIGKILL);
    }
    return syscall(SYS_pwrite64, fd, data, size, offset);
}

ssize_t pwritev(int fd, const struct iovec *pieces, int count, off_t offset)
{
    ssize_t done = 0;
    for (int i = 0; i < count; i++)
        done += pwrite(fd, pieces[i].iov_base, pieces[i].iov_len, offset + done);
    return done;
}

int rename(const char *from, const char *to)
{
    static long count;
    if (strstr(from, ".draft") && is_due("DIE_AT_RENAME", &count))
        raise(SIGKILL);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
