/* A file held open inside someone else's process. The application may close any descriptor and
 * get its number back for a file of its own, so each use checks that the number is still ours. */
#ifndef SYSPROF_BASE_KEPT_FILE_H
#define SYSPROF_BASE_KEPT_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct kept_file {
    char *path; /* NULL while closed */
    int flags;
    int fd;
    dev_t device;
    ino_t inode;
};

bool kept_file_open(struct kept_file *file, const char *path, int flags, mode_t mode);

/* Opens the file again if need be, so only one thread may call it at a time. -1 on failure. */
int kept_file_fd(struct kept_file *file);

/* Changes nothing in `file`, so any thread or signal handler may call it. */
bool kept_file_write_at(const struct kept_file *file, const void *data, size_t size,
                        uint64_t offset);

/* False if an earlier write has failed after all, which a network file system may tell only when
 * the file is closed. It stays open. */
bool kept_file_confirm_writes(struct kept_file *file);

/* Removes its name, unless that now belongs to another file. */
void kept_file_remove(const struct kept_file *file);

/* False for the same reason. */
bool kept_file_close(struct kept_file *file);

#endif
