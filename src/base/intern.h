/* Copies that last as long as the process. */
#ifndef SYSPROF_BASE_INTERN_H
#define SYSPROF_BASE_INTERN_H

#include <stddef.h>

/* Equal bytes share one copy, which a NUL follows. NULL if there is no memory. */
const void *intern_bytes(const void *data, size_t size);
const char *intern_text(const char *text);

/* Only for a program that holds none of them. */
void intern_forget_all(void);

#endif
