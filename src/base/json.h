/* Writes JSON as it goes. `key` is NULL inside an array and at the top. */
#ifndef SYSPROF_BASE_JSON_H
#define SYSPROF_BASE_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *out;
    unsigned line_depth; /* members down to this depth get lines of their own */
    unsigned depth;
    bool needs_comma;
    bool is_in_page; /* so that no text may look like a tag */
};

/* `bracket` is one of {}[]. Closing the outermost ends the line. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_integer(struct json *json, const char *key, int64_t value);
void json_unsigned(struct json *json, const char *key, uint64_t value);

/* These write null for a negative count, a number that is not finite, and NULL. */
void json_count(struct json *json, const char *key, int64_t value);
void json_real(struct json *json, const char *key, double value);
void json_text(struct json *json, const char *key, const char *text);

#endif
