#include "spool/directory.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "spool/header.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

int trace_directory_lock(const char *directory, int patience_ms)
{
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Any other error means a file system without locks, where we go on without one. */
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if ((patience_ms -= 10) < 0) {
            close(fd);
            errno = EWOULDBLOCK;
            return -1;
        }
        usleep(10000);
    }
    return fd;
}

bool trace_directory_is_occupied(const char *directory, struct set_names names)
{
    /* In this order, because a finishing job makes its set before it removes its spool. */
    return file_exists(directory, SPOOL_DIRECTORY) || set_files_exist(directory, names);
}

static bool read_head(DIR *directory, const char *name, void *head, size_t size)
{
    int fd = openat(dirfd(directory), name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool read = file_read_at(fd, head, size, 0);
    close(fd);
    return read;
}

static bool read_rank_header(DIR *directory, const char *name, struct spool_header *header)
{
    return fnmatch("rank-[0-9]*.spool", name, 0) == 0 &&
           read_head(directory, name, header, sizeof *header) && spool_header_is_valid(header);
}

void spool_directory_visit(const char *spool_directory,
                           bool (*visit)(const struct spool_header *, void *), void *context)
{
    DIR *directory = opendir(spool_directory);
    if (!directory)
        return;
    struct spool_header header;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (read_rank_header(directory, entry->d_name, &header) && !visit(&header, context))
            break;
    closedir(directory);
}

struct census {
    bool awaits_merge, any_rank, any_alive;
};

static bool count_rank(const struct spool_header *header, void *context)
{
    struct census *census = context;
    census->any_rank = true;
    /* A rank has no heartbeat while it merges, so only its own node can tell that it is dead. */
    census->any_alive =
        spool_process_is_alive(header) ||
        (census->awaits_merge && header->status.final_length &&
         header->status.ending == SPOOL_ENDED_FINALIZE && header->pid_space != host_pid_space());
    return !census->any_alive;
}

bool spool_directory_is_in_use(const char *spool_directory, const char *staging, bool awaits_merge)
{
    enum { STARTING_S = 60 };
    struct census census = {.awaits_merge = awaits_merge};
    struct stat status;
    spool_directory_visit(spool_directory, count_rank, &census);
    if (staging && !census.any_alive)
        spool_directory_visit(staging, count_rank, &census);
    if (census.any_rank)
        return census.any_alive;
    /* It is starting, or its files are on other nodes and rank 0 keeps touching the directory. */
    return stat(spool_directory, &status) == 0 && time(NULL) < status.st_mtime + STARTING_S;
}

bool spool_directory_claim(const char *spool_directory, const char *part)
{
    char host[HOST_NAME_SIZE], name[NAME_MAX], path[PATH_MAX];
    host_name(host);
    text_format(name, sizeof name, SPOOL_NODE_PREFIX "%s%s%s", host, *part ? "+" : "", part);
    for (char *slash = name; (slash = strpbrk(slash, "/:"));)
        *slash = '_';
    return file_join(path, spool_directory, name) && file_create(path, "", 0);
}

static bool is_empty_file(DIR *directory, const char *name)
{
    struct stat status;
    return fstatat(dirfd(directory), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status.st_mode) && status.st_size == 0;
}

static void remove_if_ours(DIR *directory, const char *spool_directory, const char *name)
{
    struct spool_header header;
    char magic[SPOOL_MAGIC_SIZE], path[PATH_MAX];
    bool ours = false;
    if (read_rank_header(directory, name, &header)) {
        ours = true;
        for (int place = 0; place < SPOOL_BUFFER_PLACES; place++)
            if (spool_buffers_path(path, place, spool_directory, header.job_id, header.rank))
                unlink(path);
    } else if (fnmatch("rank-[0-9]*.spool.[0-9]*", name, 0) == 0) { /* a move was cut short */
        ours = read_head(directory, name, &header, sizeof header) && spool_header_is_valid(&header);
    } else if (text_starts_with(name, SPOOL_JOB_FILE)) {
        ours = read_head(directory, name, magic, sizeof magic) &&
               memcmp(magic, SPOOL_JOB_MAGIC, sizeof magic) == 0;
    } else if (text_starts_with(name, SPOOL_NODE_PREFIX) ||
               text_starts_with(name, SPOOL_WARNED_PREFIX) ||
               strcmp(name, SPOOL_WARNING_TOKEN) == 0) {
        ours = is_empty_file(directory, name);
    }
    if (ours)
        unlinkat(dirfd(directory), name, 0);
}

void spool_directory_remove(const char *spool_directory)
{
    DIR *directory = opendir(spool_directory);
    if (!directory)
        return;
    /* First, so that what an interruption leaves is not taken for a damaged spool. */
    remove_if_ours(directory, spool_directory, SPOOL_JOB_FILE);
    for (const struct dirent *entry; (entry = readdir(directory));)
        remove_if_ours(directory, spool_directory, entry->d_name);
    closedir(directory);
    rmdir(spool_directory);
}
