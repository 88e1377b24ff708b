/* Writes records as lines of JSON, or as rows of one CSV table for each type. In CSV a nested value
 * is a cell of JSON, and the keys must come in the order of their columns. */
#ifndef SYSPROF_EXPORT_RECORD_H
#define SYSPROF_EXPORT_RECORD_H

#include "export/output.h"

#include <stdbool.h>

enum { MAX_CSV_TABLES = 24 };

struct record {
    struct output *out; /* the current record's */
    unsigned depth;
    bool needs_comma;

    const char *csv_directory; /* NULL for JSON */
    struct failure *failure;
    struct output *tables[MAX_CSV_TABLES], *nowhere;
    const char *const *column; /* the next */
};

void record_begin(struct record *record, const char *type);
void record_close_tables(struct record *record);

/* For the functions below, which are inline so that the keys' lengths are constants. */
void record_put_string(struct record *record, const char *text);
void record_put_inner_key(struct record *record, const char *key);
void record_close_cells(struct record *record);

ALWAYS_INLINE void record_put_letter(struct record *record, char letter)
{
    *record->out->at = letter;
    output_advance(record->out, record->out->at + 1);
}

ALWAYS_INLINE bool record_is_at_cell(const struct record *record)
{
    return record->csv_directory && record->depth == 1;
}

ALWAYS_INLINE bool record_keys_match(const char *left, const char *right)
{
    return left == right ||
           (left[0] == right[0] && left[1] == right[1] && strcmp(left, right) == 0);
}

/* Returns where its value goes. */
ALWAYS_INLINE char *record_begin_member(struct record *record, const char *key)
{
    char *out = record->out->at;
    if (record->needs_comma)
        *out++ = ',';
    record->needs_comma = true;
    if (!key)
        return out;
    if (record->depth > 1) {
        record->out->at = out;
        record_put_inner_key(record, key);
        return record->out->at;
    }
    if (record->csv_directory) {
        const char *const *column = record->column;
        while (*column && !record_keys_match(*column++, key))
            *out++ = ',';
        record->column = column;
        return out;
    }
    *out = '"'; /* the outer keys are our own, and need no care */
    out = mempcpy(out + 1, key, strlen(key));
    return mempcpy(out, "\":", 2);
}

/* `bracket` is one of {}[]. Closing the outermost ends the record. `key` is NULL inside an array.
 */
ALWAYS_INLINE void record_open(struct record *record, const char *key, char bracket)
{
    char *out = record_begin_member(record, key);
    if (record_is_at_cell(record))
        *out++ = '"';
    *out++ = bracket;
    output_advance(record->out, out);
    record->depth++;
    record->needs_comma = false;
}

ALWAYS_INLINE void record_close(struct record *record, char bracket)
{
    if (record_is_at_cell(record))
        record_close_cells(record);
    else
        record_put_letter(record, bracket);
    record->depth--;
    record->needs_comma = true;
    if (record_is_at_cell(record) || !record->depth)
        record_put_letter(record, record->depth ? '"' : '\n');
}

ALWAYS_INLINE void record_put_word(struct record *record, const char *key, const char *word)
{
    output_advance(record->out, mempcpy(record_begin_member(record, key), word, strlen(word)));
}

ALWAYS_INLINE void record_null(struct record *record, const char *key)
{
    char *out = record_begin_member(record, key);
    output_advance(record->out,
                   record_is_at_cell(record) ? out : mempcpy(out, "null", strlen("null")));
}

ALWAYS_INLINE void record_bool(struct record *record, const char *key, bool value)
{
    record_put_word(record, key, value ? "true" : "false");
}

ALWAYS_INLINE void record_unsigned(struct record *record, const char *key, uint64_t value)
{
    output_advance(record->out, decimal_put(record_begin_member(record, key), value));
}

ALWAYS_INLINE void record_integer(struct record *record, const char *key, int64_t value)
{
    char *out = record_begin_member(record, key);
    if (UNLIKELY(value < 0))
        *out++ = '-';
    output_advance(record->out, decimal_put(out, value < 0 ? -(uint64_t)value : (uint64_t)value));
}

/* These write null for a negative count, a number that is not finite, and NULL. */
ALWAYS_INLINE void record_count(struct record *record, const char *key, int64_t value)
{
    if (value < 0)
        record_null(record, key);
    else
        record_unsigned(record, key, (uint64_t)value);
}

void record_real(struct record *record, const char *key, double value);

ALWAYS_INLINE void record_text(struct record *record, const char *key, const char *text)
{
    if (!text) {
        record_null(record, key);
        return;
    }
    output_advance(record->out, record_begin_member(record, key));
    record_put_string(record, text);
}

#endif
