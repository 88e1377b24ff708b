#include "export/record.h"

#include "base/text.h"
#include "export/csv_tables.h"

#include <math.h>
#include <stdio.h>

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
    else if (record_is_at_cell(record) || byte >= 0x80)
        out = byte == '"' ? stpcpy(out, "\"\"") : mempcpy(out, text, length);
    else if (byte == '"')
        out = put_quote(record, stpcpy(out, "\\"));
    else
        out += byte == '\\' ? snprintf(out, OUTPUT_ROOM, "\\\\")
                            : snprintf(out, OUTPUT_ROOM, "\\u%04x", byte);
    output_advance(record->out, out);
    return MAX(length, 1);
}

void record_put_string(struct record *record, const char *text)
{
    char *out = put_quote(record, record->out->at);
    /* A spreadsheet would run it as a formula. */
    if (record_is_at_cell(record) && *text && *text <= '@' &&
        strchr("=+-@\t\r", text[strspn(text, " \n")]))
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

void record_put_inner_key(struct record *record, const char *key)
{
    record_put_string(record, key);
    record_put_letter(record, ':');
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
    while (csv_tables[place + 1].type && !record_keys_match(csv_tables[place].type, type))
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

void record_close_cells(struct record *record)
{
    char *out = record->out->at;
    for (const char *const *column = record->column; *column; column++)
        *out++ = ',';
    record->out->at = out;
}

void record_real(struct record *record, const char *key, double value)
{
    char digits[TEXT_REAL_BYTES];
    if (!isfinite(value))
        record_null(record, key);
    else if (fabs(value) < 1e15 && value == (double)(int64_t)value)
        record_integer(record, key, (int64_t)value);
    else
        record_put_word(record, key, text_of_real(digits, value));
}
