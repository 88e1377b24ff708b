#include "base/file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void close_keeping_errno(int fd)
{
    int saved_errno = errno;
    close(fd);
    errno = saved_errno;
}

bool file_size_is_allowed(uint64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

bool file_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    if (!file_size_is_allowed(offset + size))
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return false;
        if (count > 0)
            done += (size_t)count;
    }
    return true;
}

bool file_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));
        if (count == 0)
            errno = ENODATA;
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static bool read_to_end(int fd, size_t limit, byte_vec *contents)
{
    while (contents->count <= limit) {
        if (!VEC_RESERVE(*contents, contents->count + 4096))
            return false;
        ssize_t count =
            read(fd, contents->items + contents->count, contents->capacity - contents->count);
        if (count == 0)
            return true;
        if (count > 0)
            contents->count += (size_t)count;
        else if (errno != EINTR)
            return false;
    }
    errno = EFBIG;
    return false;
}

bool file_read_all(const char *path, size_t limit, byte_vec *contents)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    contents->count = 0;
    bool done = read_to_end(fd, limit, contents);
    close_keeping_errno(fd);
    return done;
}

bool file_read_line(const char *path, char *line, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t count = read(fd, line, size - 1);
    close_keeping_errno(fd);
    if (count < 0)
        return false;
    line[count] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return true;
}

bool file_create(const char *path, const void *data, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;
    bool written = file_write_at(fd, data, size, 0);
    if (!written)
        close_keeping_errno(fd);
    else if (close(fd) == 0)
        return true;
    int saved_errno = errno;
    unlink(path);
    errno = saved_errno;
    return false;
}

int file_open_scratch(const char *directory)
{
    char path[PATH_MAX];
    if (!file_join(path, directory, ".sysprof-XXXXXX"))
        return -1;
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

bool file_exists(const char *directory, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    return file_join(path, directory, name) && lstat(path, &status) == 0;
}

bool file_remove(const char *directory, const char *name)
{
    char path[PATH_MAX];
    return file_join(path, directory, name) && unlink(path) == 0;
}

bool file_make_directories(const char *path)
{
    char partial[PATH_MAX];
    if (!text_format(partial, sizeof partial, "%s/", path))
        return false;
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(partial, F_OK) != 0 && mkdir(partial, 0777) != 0 && errno != EEXIST)
            return false;
        *slash = '/';
    }
    return access(partial, F_OK) == 0; /* the trailing slash refuses a plain file */
}

bool file_join(char path[PATH_MAX], const char *directory, const char *name)
{
    return text_format(path, PATH_MAX, "%s/%s", directory, name);
}

bool file_make_absolute(char absolute[PATH_MAX], const char *path)
{
    char current[PATH_MAX];
    if (path[0] == '/')
        return text_format(absolute, PATH_MAX, "%s", path);
    return getcwd(current, sizeof current) && file_join(absolute, current, path);
}

const char *file_temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && access(directory, W_OK | X_OK) == 0 ? directory : "/tmp";
}
