/* Handling of names and paths, which come from users and may hold any bytes. */
#ifndef SYSPROF_BASE_TEXT_H
#define SYSPROF_BASE_TEXT_H

#include "base/bytes.h"
#include "base/log.h"

#include <stddef.h>

/* Formats into a fixed buffer. False, with errno set, if it did not fit. */
bool text_format(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3);

/* The fewest digits that read back to the same finite number. */
enum { TEXT_REAL_BYTES = 32 };
const char *text_of_real(char out[TEXT_REAL_BYTES], double value);

/* The length of the valid UTF-8 character at `text`, or 0. */
size_t text_utf8_length(const char *text);

bool text_is_utf8(const char *text);
void text_put_utf8(byte_vec *out, uint32_t code_point);

/* In place: '?' for each byte that is not UTF-8. */
void text_make_utf8(char *text);

/* In place: '?' for control characters too, so that a name cannot drive a terminal. */
void text_make_printable(char *text);

/* `text` as one word of a shell command. */
void text_shell_quote(char *out, size_t size, const char *text);

const char *text_basename(const char *path);
bool text_starts_with(const char *text, const char *prefix);

/* `patterns` are as in a shell, and separated by spaces. */
bool text_matches_any(const char *text, const char *patterns);

/* Unlike libc's, these do not follow the application's locale. */
#define TEXT_SPACES " \t\r\n"
char text_lower(char letter);
bool text_same_letters(const char *left, const char *right, size_t length);

static inline bool text_same_word(const char *left, const char *right)
{
    return text_same_letters(left, right, (size_t)-1);
}

#endif
