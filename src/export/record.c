#include "export/record.h"

#include "base/text.h"
#include "export/csv_tables.h"

#include <math.h>
#include <stdio.h>

static void put_letter(struct record *record, char letter)
{
    *record->out->at = letter;
    output_advance(record->out, record->out->at + 1);
}

ALWAYS_INLINE bool is_cell(const struct record *record)
{
    return record->csv_directory && record->depth == 1;
}

static char *put_quote(const struct record *record, char *out)
{
    *out++ = '"';
    if (record->csv_directory && record->depth > 1)
        *out++ = '"';
    return out;
}

/* A byte that is not plain ASCII, or the character that it starts. Returns how many it took. */
static size_t put_special(struct record *record, const char *text)
{
    unsigned char byte = (unsigned char)*text;
    size_t length = byte < 0x80 ? 1 : text_utf8_length(text);
    char *out = record->out->at;
    if (!length)
        out = stpcpy(out, "\xef\xbf\xbd");
    else if (is_cell(record) || byte >= 0x80)
        out = byte == '"' ? stpcpy(out, "\"\"") : mempcpy(out, text, length);
    else if (byte == '"')
        out = put_quote(record, stpcpy(out, "\\"));
    else
        out += byte == '\\' ? snprintf(out, OUTPUT_ROOM, "\\\\")
                            : snprintf(out, OUTPUT_ROOM, "\\u%04x", byte);
    output_advance(record->out, out);
    return MAX(length, 1);
}

static void put_string(struct record *record, const char *text)
{
    char *out = put_quote(record, record->out->at);
    /* A spreadsheet would run it as a formula. */
    if (is_cell(record) && *text && strchr("=+-@\t\r", text[strspn(text, " \n")]))
        *out++ = '\'';
    while (*text) {
        const char *limit = out + OUTPUT_ROOM / 2;
        for (unsigned char byte; (byte = (unsigned char)*text) >= ' ' && byte < 0x7f &&
                                 byte != '"' && byte != '\\' && out < limit;
             text++)
            *out++ = (char)byte;
        output_advance(record->out, out);
        if (*text && out < limit)
            text += put_special(record, text);
        out = record->out->at;
    }
    output_advance(record->out, put_quote(record, out));
}

ALWAYS_INLINE bool is_same_key(const char *left, const char *right)
{
    return left == right || (*left == *right && strcmp(left, right) == 0);
}

/* Each cell but the first is preceded by its comma. */
static void skip_to_column(struct record *record, const char *key)
{
    char *out = record->out->at;
    for (bool is_found = false; *record->column && !is_found; record->needs_comma = true) {
        is_found = key && is_same_key(*record->column, key);
        record->column++;
        *out = ',';
        out += record->needs_comma;
    }
    record->out->at = out;
}

ALWAYS_INLINE void begin_member(struct record *record, const char *key)
{
    if (is_cell(record)) {
        skip_to_column(record, key);
        return;
    }
    char *out = record->out->at;
    *out = ',';
    out += record->needs_comma;
    record->needs_comma = true;
    if (key && record->depth == 1) { /* one of our own, which needs no care */
        *out++ = '"';
        out = stpcpy(out, key);
        *out++ = '"';
        *out++ = ':';
    }
    record->out->at = out;
    if (key && record->depth > 1) {
        put_string(record, key);
        put_letter(record, ':');
    }
}

static struct output *open_table(struct record *record, const struct csv_table *table)
{
    char path[PATH_MAX];
    if (!text_format(path, sizeof path, "%s/%s.csv", record->csv_directory, table->type))
        fail(record->failure, "the path %s is too long", record->csv_directory);
    struct output *out = failed(record->failure) ? NULL : output_open(path, record->failure);
    for (const char *const *column = table->columns; out && *column; column++)
        output_printf(out, "%s%c", *column, column[1] ? ',' : '\n');
    return out;
}

void record_begin(struct record *record, const char *type)
{
    record->depth = 1;
    record->needs_comma = !record->csv_directory;
    if (!record->csv_directory) {
        output_advance(record->out,
                       stpcpy(stpcpy(stpcpy(record->out->at, "{\"type\":\""), type), "\""));
        return;
    }
    size_t place = 0;
    while (csv_tables[place + 1].type && !is_same_key(csv_tables[place].type, type))
        place++;
    if (!record->tables[place])
        record->tables[place] = open_table(record, &csv_tables[place]);
    record->out = record->tables[place] ? record->tables[place] : record->nowhere;
    record->column = csv_tables[place].columns;
}

void record_close_tables(struct record *record)
{
    for (size_t i = 0; i < MAX_CSV_TABLES; i++)
        if (record->tables[i])
            output_flush(record->tables[i]);
    for (size_t i = 0; i < MAX_CSV_TABLES; i++)
        output_close(record->tables[i]);
}

void record_open(struct record *record, const char *key, char bracket)
{
    begin_member(record, key);
    if (is_cell(record))
        put_letter(record, '"');
    put_letter(record, bracket);
    record->depth++;
    record->needs_comma = false;
}

void record_close(struct record *record, char bracket)
{
    if (is_cell(record))
        skip_to_column(record, NULL);
    else
        put_letter(record, bracket);
    record->depth--;
    record->needs_comma = true;
    if (is_cell(record) || !record->depth)
        put_letter(record, record->depth ? '"' : '\n');
}

static void put_word(struct record *record, const char *key, const char *word)
{
    begin_member(record, key);
    output_advance(record->out, stpcpy(record->out->at, word));
}

void record_null(struct record *record, const char *key)
{
    put_word(record, key, is_cell(record) ? "" : "null");
}

void record_bool(struct record *record, const char *key, bool value)
{
    put_word(record, key, value ? "true" : "false");
}

void record_integer(struct record *record, const char *key, int64_t value)
{
    begin_member(record, key);
    output_advance(record->out, decimal_put_signed(record->out->at, value));
}

void record_unsigned(struct record *record, const char *key, uint64_t value)
{
    begin_member(record, key);
    output_advance(record->out, decimal_put(record->out->at, value));
}

void record_count(struct record *record, const char *key, int64_t value)
{
    if (value < 0)
        record_null(record, key);
    else
        record_integer(record, key, value);
}

void record_real(struct record *record, const char *key, double value)
{
    char digits[TEXT_REAL_BYTES];
    if (!isfinite(value))
        record_null(record, key);
    else if (fabs(value) < 1e15 && value == (double)(int64_t)value)
        record_integer(record, key, (int64_t)value);
    else
        put_word(record, key, text_of_real(digits, value));
}

void record_text(struct record *record, const char *key, const char *text)
{
    if (!text) {
        record_null(record, key);
        return;
    }
    begin_member(record, key);
    put_string(record, text);
}
