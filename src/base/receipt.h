/* A list of the files that sysprof has made in a directory, for those whose contents do not tell.
 */
#ifndef SYSPROF_BASE_RECEIPT_H
#define SYSPROF_BASE_RECEIPT_H

#include <stdbool.h>
#include <stddef.h>

/* Replaces the list with those files, as they are now. */
void receipt_write(const char *directory, const char *const names[], size_t count);

/* Removes those that nobody has changed since, and the list. */
void receipt_remove_files(const char *directory);

#endif
