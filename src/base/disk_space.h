/* How much more this user may put on a file system. */
#ifndef SYSPROF_BASE_DISK_SPACE_H
#define SYSPROF_BASE_DISK_SPACE_H

#include <stdint.h>

#define DISK_SPACE_UNKNOWN (UINT64_C(1) << 62)

struct disk_space {
    uint64_t bytes, files; /* DISK_SPACE_UNKNOWN where the file system states no limit */
};

/* The least of what is free and of what is left of the user's and the group's quotas. The kernel
 * counts a project's quota into what is free. It allocates nothing. */
struct disk_space disk_space_of(int fd);
struct disk_space disk_space_at(const char *directory);

#endif
