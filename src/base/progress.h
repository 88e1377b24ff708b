/* One line that shows how far a long job has come, if stderr is a terminal. */
#ifndef SYSPROF_BASE_PROGRESS_H
#define SYSPROF_BASE_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

/* Zeroed, it shows nothing. */
struct progress {
    uint64_t due_ns;
    bool is_shown;
};

struct progress progress_start(void);

/* Draws nothing in the first second, and then ten times a second at most. */
void progress_show(struct progress *progress, const char *activity, uint64_t done, uint64_t total);

/* Erases the line. */
void progress_end(struct progress *progress);

#endif
