/* What a rank records before it knows its trace directory. The newest part is in memory. Older
 * parts are files without a name, which a mapping keeps: the program may close any descriptor. */
#ifndef SYSPROF_SPOOL_BACKLOG_H
#define SYSPROF_SPOOL_BACKLOG_H

#include "base/bytes.h"

struct backlog_part {
    void *bytes;
    size_t size;
};

struct backlog {
    VEC(struct backlog_part) parts;
    uint64_t bytes_in_parts;
    byte_vec newest;
};

static inline uint64_t backlog_size(const struct backlog *backlog)
{
    return backlog->bytes_in_parts + backlog->newest.count;
}

/* Moves what is in memory to a file in `directory`. */
bool backlog_spill(struct backlog *backlog, const char *directory);

/* Writes it all at `offset`, and gives each part's space back as it goes. */
bool backlog_write(struct backlog *backlog, int fd, uint64_t offset);

void backlog_free(struct backlog *backlog);

#endif
