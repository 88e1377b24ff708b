#include "export/output.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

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
    struct stat status;
    /* A link or a device is written through. */
    if (path && (lstat(path, &status) != 0 || S_ISREG(status.st_mode)))
        text_format(output->draft, sizeof output->draft, "%s.part", path);
    output->fd =
        path ? open(*output->draft ? output->draft : path,
                    O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | (*output->draft ? O_NOFOLLOW : 0),
                    0666)
             : STDOUT_FILENO;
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
    if (!output)
        return;
    output_flush(output);
    if (*output->path && close(output->fd) != 0)
        note_error(output);
    if (*output->draft && !failed(output->failure) && rename(output->draft, output->path) != 0)
        note_error(output);
    if (*output->draft && failed(output->failure))
        unlink(output->draft);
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

#define TENS(head)                                                                                 \
    head "0" head "1" head "2" head "3" head "4" head "5" head "6" head "7" head "8" head "9"
const char decimal_pairs[] = TENS("0") TENS("1") TENS("2") TENS("3") TENS("4") TENS("5") TENS("6")
    TENS("7") TENS("8") TENS("9");

ALWAYS_INLINE char *put_four(char *out, uint32_t value)
{
    return decimal_put_pair(decimal_put_pair(out, value / 100), value % 100);
}

ALWAYS_INLINE char *put_eight(char *out, uint32_t value)
{
    return put_four(put_four(out, value / 10000), value % 10000);
}

ALWAYS_INLINE char *put_up_to_eight(char *out, uint32_t value)
{
    if (value < 10000)
        return decimal_put_short(out, value);
    return put_four(decimal_put_short(out, value / 10000), value % 10000);
}

char *decimal_put_long(char *out, uint64_t value)
{
    const uint64_t group = 100000000;
    if (value < group)
        return put_up_to_eight(out, (uint32_t)value);
    if (value < group * group)
        out = put_up_to_eight(out, (uint32_t)(value / group));
    else
        out = put_eight(decimal_put_short(out, (uint32_t)(value / group / group)),
                        (uint32_t)(value / group % group));
    return put_eight(out, (uint32_t)(value % group));
}
