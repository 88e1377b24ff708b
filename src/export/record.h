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

/* `bracket` is one of {}[]. Closing the outermost ends the record. `key` is NULL inside an array.
 */
void record_open(struct record *record, const char *key, char bracket);
void record_close(struct record *record, char bracket);

void record_null(struct record *record, const char *key);
void record_bool(struct record *record, const char *key, bool value);
void record_integer(struct record *record, const char *key, int64_t value);
void record_unsigned(struct record *record, const char *key, uint64_t value);

/* These write null for a negative count, a number that is not finite, and NULL. */
void record_count(struct record *record, const char *key, int64_t value);
void record_real(struct record *record, const char *key, double value);
void record_text(struct record *record, const char *key, const char *text);

#endif
