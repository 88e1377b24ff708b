/* Building and parsing byte strings of varints and texts. */
#ifndef SYSPROF_BASE_BYTES_H
#define SYSPROF_BASE_BYTES_H

#include "base/macros.h"
#include "base/varint.h"
#include "base/vec.h"

typedef VEC(uint8_t) byte_vec;

bool bytes_put(byte_vec *bytes, const void *data, size_t size);
bool bytes_put_number(byte_vec *bytes, uint64_t value);
bool bytes_put_signed(byte_vec *bytes, int64_t value);

/* The length, the bytes and a NUL, so that a reader can use the text where it lies. */
bool bytes_put_text(byte_vec *bytes, const char *text);

/* For building a text. bytes_as_text ends it with a NUL that is not counted. */
bool bytes_append(byte_vec *bytes, const char *text);
bool bytes_printf(byte_vec *bytes, const char *format, ...) __attribute__((format(printf, 2, 3)));
const char *bytes_as_text(byte_vec *bytes);

/* Reading past the end or a malformed field sets `bad` and yields zeros from then on, so that a
 * parser checks once. */
struct cursor {
    const uint8_t *at, *end;
    bool bad;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    return size ? (struct cursor){data, (const uint8_t *)data + size, false} : (struct cursor){0};
}

static inline bool cursor_has_more(const struct cursor *cursor)
{
    return cursor->at < cursor->end;
}

static inline void cursor_reject(struct cursor *cursor)
{
    cursor->bad = true;
    cursor->at = cursor->end;
}

ALWAYS_INLINE uint64_t cursor_number(struct cursor *cursor)
{
    if (LIKELY(cursor_has_more(cursor) && *cursor->at < 0x80))
        return *cursor->at++;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor_has_more(cursor); shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_reject(cursor);
    return 0;
}

ALWAYS_INLINE int64_t cursor_signed(struct cursor *cursor)
{
    return zigzag_decode(cursor_number(cursor));
}

/* For a signed variable, in which it is never negative. */
ALWAYS_INLINE int64_t cursor_count(struct cursor *cursor)
{
    return (int64_t)(cursor_number(cursor) & INT64_MAX);
}

/* A number that must not exceed `limit`. */
uint32_t cursor_number_up_to(struct cursor *cursor, uint32_t limit);

const char *cursor_text(struct cursor *cursor);
bool cursor_copy(struct cursor *cursor, void *out, size_t size);

/* The next `size` bytes as a cursor of their own. */
struct cursor cursor_take(struct cursor *cursor, uint64_t size);

#endif
