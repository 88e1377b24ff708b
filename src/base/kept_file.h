/* A file held open inside someone else's process. The application may close any descriptor and
 * get its number back for a file of its own, so each use checks that the number is still ours. */
#ifndef SYSPROF_BASE_KEPT_FILE_H
#define SYSPROF_BASE_KEPT_FILE_H

#include <stdbool.h>
#include <sys/types.h>

struct kept_file {
    char *path; /* NULL while closed */
    int flags;
    int fd;
    dev_t device;
    ino_t inode;
};

bool kept_file_open(struct kept_file *file, const char *path, int flags, mode_t mode);

/* Opens the file again if need be. -1 on failure. */
int kept_file_fd(struct kept_file *file);

/* Removes its name, unless that now belongs to another file. */
void kept_file_remove(const struct kept_file *file);

void kept_file_close(struct kept_file *file);

#endif
