/* A file or standard output, written through a buffer that callers fill directly. */
#ifndef SYSPROF_EXPORT_OUTPUT_H
#define SYSPROF_EXPORT_OUTPUT_H

#include "base/log.h"
#include "base/macros.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>

enum { OUTPUT_BYTES = 64 << 10, OUTPUT_ROOM = 4096 };

struct output {
    char *at; /* there is always OUTPUT_ROOM from here */
    int fd;
    uint64_t written;
    struct failure *failure;
    char path[PATH_MAX], draft[PATH_MAX];
    char buffer[OUTPUT_BYTES + OUTPUT_ROOM];
};

/* `path` is NULL for standard output. Returns NULL on failure. */
struct output *output_open(const char *path, struct failure *failure);

/* Only now does a file get its name, and only if nothing has failed, so that no part of an export
 * passes for the whole. */
void output_close(struct output *output);

void output_flush(struct output *output);

/* After the caller has written up to `end`. */
static inline void output_advance(struct output *output, char *end)
{
    output->at = end;
    if (UNLIKELY(end >= output->buffer + OUTPUT_BYTES))
        output_flush(output);
}

void output_put(struct output *output, const void *data, size_t size);
void output_printf(struct output *output, const char *format, ...) PRINTF_LIKE(2);

/* Each of these returns the number's end. They branch on its length, which measured faster than
 * computing it. */
extern const char decimal_pairs[];
char *decimal_put_long(char *out, uint64_t value);

ALWAYS_INLINE char *decimal_put_pair(char *out, uint32_t value)
{
    memcpy(out, decimal_pairs + 2 * (size_t)value, 2);
    return out + 2;
}

/* Below 10,000. */
ALWAYS_INLINE char *decimal_put_short(char *out, uint32_t value)
{
    if (value < 10) {
        *out = (char)('0' + value);
        return out + 1;
    }
    if (value < 100)
        return decimal_put_pair(out, value);
    if (value >= 1000)
        return decimal_put_pair(decimal_put_pair(out, value / 100), value % 100);
    *out = (char)('0' + value / 100);
    return decimal_put_pair(out + 1, value % 100);
}

ALWAYS_INLINE char *decimal_put(char *out, uint64_t value)
{
    return value < 10000 ? decimal_put_short(out, (uint32_t)value) : decimal_put_long(out, value);
}

#endif
