#include "config/values.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/suggestion.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

/* The index of the space-separated group of `words` that holds `text`, or -1. */
static int64_t find_word(const char *text, const char *words)
{
    for (int64_t index = 0; *words;) {
        size_t length = strcspn(words, " =");
        if (length == strlen(text) && text_same_letters(text, words, length))
            return index;
        words += length;
        if (*words)
            index += *words++ == ' ';
    }
    return -1;
}

bool value_parse_switch(const char *text, bool *value, struct failure *failure)
{
    int64_t index = find_word(text, "no=false=off=0=f=n yes=true=on=1=t=y");
    if (index < 0)
        return fail(failure, "\"%.80s\" is neither yes nor no", text);
    *value = index == 1;
    return true;
}

bool value_take_decimal(const char **text, long double *value)
{
    const char *at = *text + (**text == '+');
    long exponent = 0;
    if (!is_digit(at[0]) && !(at[0] == '.' && is_digit(at[1])))
        return false;
    for (*value = 0; is_digit(*at); at++)
        *value = *value * 10 + (*at - '0');
    if (*at == '.')
        for (at++; is_digit(*at); at++, exponent--)
            *value = *value * 10 + (*at - '0');
    if ((*at == 'e' || *at == 'E') && is_digit(at[1 + (at[1] == '-' || at[1] == '+')])) {
        long given = strtol(at + 1, (char **)&at, 10);
        exponent += MAX(-1000, MIN(given, 1000));
    }
    long double scale = 1;
    for (long i = MIN(labs(exponent), 1000); i > 0; i--)
        scale *= 10;
    *value = exponent < 0 ? *value / scale : *value * scale;
    *text = at;
    return *value < 0x1p100;
}

/* Far enough from the limit that a few can be added. */
static bool fits(long double value)
{
    return value <= 0x1p60;
}

bool value_parse_number(const char *text, bool takes_multiples, int64_t *value,
                        struct failure *failure)
{
    const char *rest = text;
    long double number = 0;
    bool is_valid = value_take_decimal(&rest, &number);
    int64_t power = takes_multiples && *rest ? find_word(rest, "k m g t") : -1;
    is_valid &= !*rest || power >= 0;
    for (; power >= 0; power--)
        number *= 1000;
    if (is_valid && !fits(number))
        return fail(failure, "\"%.80s\" is too large", text);
    *value = is_valid ? (int64_t)(number + 0.5) : 0;
    long double off = number - (long double)*value;
    return (is_valid && off < 1e-6 && off > -1e-6) ||
           fail(failure, "\"%.80s\" is not a whole number from 0 up, such as 500000", text);
}

static int64_t time_unit_ns(const char *unit)
{
    static const int64_t ns[] = {
        1, 1000, NS_PER_MS, NS_PER_S, 60 * NS_PER_S, 3600 * NS_PER_S, 86400 * NS_PER_S};
    if (strcmp(unit, "M") == 0) /* the one unit whose case matters */
        unit = "min";
    int64_t index =
        find_word(*unit ? unit : "s", "n=ns=nsec u=us=usec=µs m=ms=msec s=sec=secs=second=seconds "
                                      "min=mins=minute=minutes h=hour=hours d=day=days");
    return index < 0 ? 0 : ns[index];
}

bool value_parse_time(const char *text, int64_t *ns, struct failure *failure)
{
    const char *rest = text;
    long double number = 0;
    bool is_valid = value_take_decimal(&rest, &number);
    number *= (long double)time_unit_ns(rest + strspn(rest, " "));
    if (!is_valid || !time_unit_ns(rest + strspn(rest, " ")))
        return fail(failure, "\"%.80s\" is not a time, such as 500us, 100ms, 0.5s or 5min", text);
    if (!fits(number))
        return fail(failure, "\"%.80s\" is too long a time", text);
    *ns = (int64_t)(number + 0.5);
    return true;
}

void value_format_time(int64_t ns, byte_vec *out)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;
    for (; unit + 1 < COUNT_OF(units) && ns % 1000 == 0; unit++)
        ns /= 1000;
    bytes_printf(out, "%" PRId64 "%s", ns, ns ? units[unit] : "");
}

bool value_is_keyword(const char *text, const char *keywords)
{
    return find_word(text, keywords) >= 0;
}

bool value_parse_keyword(const char *text, const char *keywords, int64_t *value,
                         struct failure *failure)
{
    int64_t index = find_word(text, keywords);
    if (index >= 0) {
        *value = index;
        return true;
    }
    char choices[256];
    struct suggestion suggestion = {.misspelt = text};
    text_format(choices, sizeof choices, "%s", keywords);
    for (char *at = choices; (at = strchr(at, '='));)
        *at = ' ';
    for (const char *word = choices; *word; word += strspn(word, " ")) {
        suggestion_offer(&suggestion, word, strcspn(word, " "));
        word += strcspn(word, " ");
    }
    return fail(failure, "\"%.80s\" is not one of: %s%s", text, choices,
                suggestion_phrase(&suggestion, "", ""));
}

void value_format_keyword(int64_t value, const char *keywords, byte_vec *out)
{
    for (; value > 0 && strchr(keywords, ' '); value--)
        keywords = strchr(keywords, ' ') + 1;
    bytes_put(out, keywords, strcspn(keywords, " ="));
}

/* Reads the variable that starts at the '$' in *text. False if it is only a dollar sign. */
static bool take_variable(const char **text, char *name, size_t size)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    bool braced = (*text)[1] == '{';
    const char *start = *text + 1 + braced;
    size_t length = strspn(start, letters);
    if (length == 0 || (braced && start[length] != '}'))
        return false;
    text_format(name, size, "%.*s", (int)length, start);
    *text = start + length + (braced || start[length] == '$');
    return true;
}

bool value_expand(const char *text, byte_vec *out, struct failure *failure)
{
    enum { MAX_BYTES = 8 << 20 };
    while (*text) {
        char name[256];
        if (*text != '$' || !take_variable(&text, name, sizeof name)) {
            bytes_put(out, text, 1);
            text += text[0] == '$' && text[1] == '$' ? 2 : 1;
            continue;
        }
        const char *value = getenv(name);
        if (!value)
            return fail(failure, "the environment variable %s is not set", name);
        if (out->count > MAX_BYTES || !bytes_append(out, value))
            return fail(failure, "the value is too long");
    }
    return true;
}

bool value_take_part(const char **text, const char *separators, byte_vec *part)
{
    for (part->count = 0; **text && !part->count; *text += **text != '\0') {
        const char *start = *text, *end = *text += strcspn(start, separators);
        while (start < end && strchr(TEXT_SPACES, *start))
            start++;
        while (start < end && strchr(TEXT_SPACES, end[-1]))
            end--;
        bytes_put(part, start, (size_t)(end - start));
    }
    return *bytes_as_text(part);
}
