/* Preloaded, it makes closing a spool file fail, as NFS does when a write did not reach the server.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int close(int fd)
{
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    int is_spool = readlink(link, path, sizeof path - 1) > 0 && strstr(path, "rank-1.spool");
    int result = (int)syscall(SYS_close, fd);
    if (!is_spool)
        return result;
    errno = EIO;
    return -1;
}
