/* Messages to the user, and the one convention for reporting failure. */
#ifndef SYSPROF_BASE_LOG_H
#define SYSPROF_BASE_LOG_H

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* A function that can fail returns false and leaves the cause here. */
struct failure {
    char text[1024];
};

/* Keeps the first cause, since later ones follow from it. Returns false. */
bool fail(struct failure *failure, const char *format, ...) PRINTF_LIKE(2);

static inline bool failed(const struct failure *failure)
{
    return failure->text[0] != '\0';
}

/* One line on stderr in one write, so that it does not mix with other ranks' output. */
void log_message(const char *format, ...) PRINTF_LIKE(1);

#endif
