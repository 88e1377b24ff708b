/* Allocation that never ends the process, which may be the user's application.
 *
 * A failure is also remembered, so that code which only collects things can carry on, and the
 * step that would publish an incomplete result checks once. */
#ifndef SYSPROF_BASE_MEMORY_H
#define SYSPROF_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

void *memory_zeroed(size_t count, size_t size);
void *memory_resize(void *block, size_t count, size_t size);
char *memory_copy_text(const char *text);
bool memory_ran_out(void);

/* Code that the merger runs must use this, since its blocks may come from another heap. */
void memory_free(void *block);

/* In place of malloc's. It must take malloc's blocks too. */
struct heap {
    void *(*make_zeroed)(size_t size);
    void *(*resize)(void *block, size_t size);
    void (*release)(void *block);
};

/* For this shared object, while it has only one thread. NULL is malloc's. */
void memory_use_heap(const struct heap *heap);

/* Zeroed pages, for code that may have interrupted malloc. NULL on failure, which is not
 * remembered. */
void *memory_map(size_t size);

#endif
