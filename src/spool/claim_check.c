#include "spool/claim_check.h"

#include "base/file.h"
#include "base/host.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

void claim_check_leave(const char *spool_directory)
{
    char path[PATH_MAX];
    const char *prefix = getenv(CLAIM_CHECK_VARIABLE);
    if (!prefix || strchr(prefix, '/') ||
        !text_format(path, sizeof path, CLAIM_CHECK_DIRECTORY "/%s%d-%" PRIu64, prefix, getpid(),
                     host_process_birth((uint32_t)getpid())))
        return;
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_EXCL, 0600);
    if (fd < 0 && unlink(path) == 0) /* from before MPI started, or before an exec */
        fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_EXCL, 0600);
    if (fd < 0)
        return;
    file_write_at(fd, spool_directory, strlen(spool_directory), 0);
    close(fd);
}
