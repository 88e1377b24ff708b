/* Finds the definitions that our entry points hide. */
#ifndef SYSPROF_FRONT_LOOKUP_H
#define SYSPROF_FRONT_LOOKUP_H

#include <stdbool.h>

/* Also searches libraries that were opened with RTLD_LOCAL. NULL if there is none. */
void *lookup_next(const char *name);

/* A handle on the library that holds `address`, which then stays loaded. NULL if there is none. */
void *lookup_library(const void *address);

/* `name` in a library or in those that it needs, but never our own. */
void *lookup_in(void *library, const char *name);

/* The file whose definition of `name` comes before ours, or NULL. */
const char *lookup_hider(const char *name);

#endif
