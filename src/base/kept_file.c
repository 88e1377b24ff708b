#include "base/kept_file.h"

#include "base/descriptor.h"
#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_at_path(int fd, const char *path)
{
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

/* A closed standard stream is still written to, by us and by the application. That may also put a
 * file of its own there at any moment, which must be neither used nor closed. */
static int move_up(int low, const char *path)
{
    struct stat ours, there;
    int fd = fcntl(low, F_DUPFD_CLOEXEC, descriptor_first_high());
    if (fd < 0 && low > STDERR_FILENO)
        return low;
    if (fd < 0)
        fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int error = errno;
    if (fd >= 0 && !is_at_path(fd, path)) {
        close(fd);
        fd = -1;
        error = EBUSY;
    }
    if (fd < 0 ? is_at_path(low, path)
               : fstat(fd, &ours) == 0 && fstat(low, &there) == 0 && ours.st_dev == there.st_dev &&
                     ours.st_ino == there.st_ino)
        close(low);
    errno = error;
    return fd;
}

static bool open_descriptor(struct kept_file *file, const char *path, int flags, mode_t mode)
{
    file->fd = open(path, flags | O_CLOEXEC, mode);
    if (file->fd >= 0 && file->fd < descriptor_first_high())
        file->fd = move_up(file->fd, path);
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return false;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return true;
}

static bool is_ours(const struct kept_file *file, const struct stat *status)
{
    return status->st_dev == file->device && status->st_ino == file->inode;
}

static bool is_still_ours(const struct kept_file *file, struct stat *status)
{
    return fstat(file->fd, status) == 0 && is_ours(file, status);
}

/* After a removal, the name may have gone to another job's file. */
static bool has_its_name(const struct kept_file *file)
{
    struct stat status;
    return stat(file->path, &status) == 0 && is_ours(file, &status);
}

bool kept_file_open(struct kept_file *file, const char *path, int flags, mode_t mode)
{
    *file = (struct kept_file){.flags = flags & ~(O_CREAT | O_EXCL)};
    char *copy = memory_copy_text(path);
    if (!copy || !open_descriptor(file, path, flags, mode)) {
        memory_free(copy);
        return false;
    }
    file->path = copy;
    return true;
}

int kept_file_fd(struct kept_file *file)
{
    if (!file->path) {
        errno = EBADF;
        return -1;
    }
    struct stat status;
    bool is_open = is_still_ours(file, &status);
    /* What went on being written to a removed file would only fill the disk. */
    if (file->flags & O_ACCMODE && (is_open ? status.st_nlink == 0 : !has_its_name(file))) {
        errno = ENOENT;
        return -1;
    }
    return is_open || open_descriptor(file, file->path, file->flags, 0) ? file->fd : -1;
}

bool kept_file_write_at(const struct kept_file *file, const void *data, size_t size,
                        uint64_t offset)
{
    if (!file->path)
        return false;
    int fd = file->fd;
    struct stat status;
    if (fstat(fd, &status) == 0 && is_ours(file, &status))
        return file_write_at(fd, data, size, offset);
    fd = open(file->path, file->flags | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_written =
        fstat(fd, &status) == 0 && is_ours(file, &status) && file_write_at(fd, data, size, offset);
    return close(fd) == 0 && is_written;
}

/* Every close reports them, and not only the last. */
bool kept_file_confirm_writes(struct kept_file *file)
{
    int fd = kept_file_fd(file);
    int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return copy < 0 || close(copy) == 0 || errno == EINTR;
}

void kept_file_remove(const struct kept_file *file)
{
    if (file->path && has_its_name(file))
        unlink(file->path);
}

bool kept_file_close(struct kept_file *file)
{
    bool is_open = file->path && is_still_ours(file, &(struct stat){0});
    int error = is_open && close(file->fd) != 0 && errno != EINTR ? errno : 0;
    memory_free(file->path);
    file->path = NULL;
    if (error)
        errno = error;
    return !error;
}
