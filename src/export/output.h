/* A file or standard output, written through a buffer that callers fill directly. */
#ifndef SYSPROF_EXPORT_OUTPUT_H
#define SYSPROF_EXPORT_OUTPUT_H

#include "base/log.h"
#include "base/macros.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>

enum { OUTPUT_BYTES = 64 << 10, OUTPUT_ROOM = 4096, MAX_DECIMAL_BYTES = 24 };

struct output {
    char *at; /* there is always OUTPUT_ROOM from here */
    int fd;
    uint64_t written;
    struct failure *failure;
    char path[PATH_MAX];
    char buffer[OUTPUT_BYTES + OUTPUT_ROOM];
};

/* `path` is NULL for standard output. Returns NULL on failure. */
struct output *output_open(const char *path, struct failure *failure);

/* After any failure a file is removed, so that no part of an export passes for the whole. */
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

/* These may write up to MAX_DECIMAL_BYTES, and return the number's end. */
char *decimal_put(char *out, uint64_t value);

static inline char *decimal_put_signed(char *out, int64_t value)
{
    *out = '-';
    return decimal_put(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

#endif
