#include "base/json.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>

static void put_string(const struct json *json, const char *text)
{
    FILE *out = json->out;
    putc_unlocked('"', out);
    for (size_t length; *text; text += length ? length : 1) {
        unsigned char byte = (unsigned char)*text;
        length = byte < 0x80 ? 1 : text_utf8_length(text);
        if (byte == '"' || byte == '\\')
            putc_unlocked('\\', out);
        if (byte < ' ' || byte == 0x7f || !length || (byte == '<' && json->is_in_page))
            fprintf(out, "\\u%04x", length ? byte : 0xfffd);
        else
            for (size_t i = 0; i < length; i++)
                putc_unlocked(text[i], out);
    }
    putc_unlocked('"', out);
}

static void begin_member(struct json *json, const char *key)
{
    if (json->needs_comma)
        putc_unlocked(',', json->out);
    if (json->depth && json->depth <= json->line_depth)
        fprintf(json->out, "\n%*s", 2 * (int)json->depth, "");
    else if (json->needs_comma && json->line_depth)
        putc_unlocked(' ', json->out);
    json->needs_comma = true;
    if (key) {
        put_string(json, key);
        fputs_unlocked(json->line_depth ? ": " : ":", json->out);
    }
}

void json_open(struct json *json, const char *key, char bracket)
{
    begin_member(json, key);
    putc_unlocked(bracket, json->out);
    json->depth++;
    json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
    if (json->depth-- <= json->line_depth && json->needs_comma)
        fprintf(json->out, "\n%*s", 2 * (int)json->depth, "");
    putc_unlocked(bracket, json->out);
    json->needs_comma = json->depth > 0;
    if (!json->depth)
        putc_unlocked('\n', json->out);
}

static void put_word(struct json *json, const char *key, const char *word)
{
    begin_member(json, key);
    fputs_unlocked(word, json->out);
}

void json_null(struct json *json, const char *key)
{
    put_word(json, key, "null");
}

void json_bool(struct json *json, const char *key, bool value)
{
    put_word(json, key, value ? "true" : "false");
}

static void put_digits(struct json *json, const char *key, bool is_negative, uint64_t rest)
{
    char digits[24] = "", *first = digits + sizeof digits - 1;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (is_negative)
        *--first = '-';
    put_word(json, key, first);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    put_digits(json, key, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
    put_digits(json, key, false, value);
}

void json_count(struct json *json, const char *key, int64_t value)
{
    if (value < 0)
        json_null(json, key);
    else
        json_integer(json, key, value);
}

void json_real(struct json *json, const char *key, double value)
{
    char digits[TEXT_REAL_BYTES];
    put_word(json, key, isfinite(value) ? text_of_real(digits, value) : "null");
}

void json_text(struct json *json, const char *key, const char *text)
{
    if (!text) {
        json_null(json, key);
        return;
    }
    begin_member(json, key);
    put_string(json, text);
}
