#include "export/output.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void note_error(struct output *output)
{
    fail(output->failure, "cannot write %s: %s", *output->path ? output->path : "the output",
         strerror(errno));
}

struct output *output_open(const char *path, struct failure *failure)
{
    struct output *output = memory_zeroed(1, sizeof *output);
    if (!output) {
        fail(failure, "out of memory");
        return NULL;
    }
    output->at = output->buffer;
    output->failure = failure;
    output->fd = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : STDOUT_FILENO;
    if (output->fd >= 0 && text_format(output->path, sizeof output->path, "%s", path ? path : ""))
        return output;
    fail(failure, "cannot write %s: %s", path, strerror(errno));
    free(output);
    return NULL;
}

void output_flush(struct output *output)
{
    for (const char *rest = output->buffer; rest < output->at && !failed(output->failure);) {
        size_t size = (size_t)(output->at - rest);
        ssize_t done = !*output->path || file_size_is_allowed(output->written + size)
                           ? write(output->fd, rest, size)
                           : -1;
        if (done < 0 && errno != EINTR)
            note_error(output);
        rest += MAX(done, 0);
        output->written += (uint64_t)MAX(done, 0);
    }
    output->at = output->buffer;
}

void output_close(struct output *output)
{
    struct stat status;
    if (!output)
        return;
    output_flush(output);
    if (*output->path && close(output->fd) != 0)
        note_error(output);
    if (failed(output->failure) && lstat(output->path, &status) == 0 && S_ISREG(status.st_mode))
        unlink(output->path);
    free(output);
}

void output_put(struct output *output, const void *data, size_t size)
{
    for (size_t done = 0; done < size; done += OUTPUT_ROOM)
        output_advance(
            output, mempcpy(output->at, (const char *)data + done, MIN(size - done, OUTPUT_ROOM)));
}

void output_printf(struct output *output, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(output->at, OUTPUT_ROOM, format, arguments);
    va_end(arguments);
    output_advance(output, output->at + MIN(MAX(size, 0), OUTPUT_ROOM - 1));
}

/* Eight digits at once, one in each byte, with the first in the lowest. */
ALWAYS_INLINE uint64_t spread_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x7f0000007f;
    uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = (pairs * 103 >> 10) & 0x000f000f000f000f;
    return tens | (pairs - 10 * tens) << 8;
}

ALWAYS_INLINE char *put_digits(char *out, uint64_t digits, int skipped)
{
    uint64_t letters = htole64((digits + 0x3030303030303030) >> 8 * skipped);
    memcpy(out, &letters, sizeof letters);
    return out + 8 - skipped;
}

ALWAYS_INLINE char *put_leading(char *out, uint64_t value)
{
    uint64_t digits = spread_digits(value);
    return put_digits(out, digits, __builtin_ctzll(digits | UINT64_C(1) << 56) / 8);
}

char *decimal_put(char *out, uint64_t value)
{
    const uint64_t group = 100000000;
    if (value < group)
        return put_leading(out, value);
    if (value < group * group)
        out = put_leading(out, value / group);
    else
        out = put_digits(put_leading(out, value / group / group),
                         spread_digits(value / group % group), 0);
    return put_digits(out, spread_digits(value % group), 0);
}
