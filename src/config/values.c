#include "config/values.h"

#include "base/clock.h"
#include "base/macros.h"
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
        if (length == strlen(text) && strncasecmp(text, words, length) == 0)
            return index;
        words += length;
        if (*words)
            index += *words++ == ' ';
    }
    return -1;
}

bool value_parse_switch(const char *text, bool *value, struct failure *failure)
{
    int64_t index = find_word(text, "no=false=off=0 yes=true=on=1");
    if (index < 0)
        return fail(failure, "\"%s\" is neither yes nor no", text);
    *value = index == 1;
    return true;
}

/* Reads digits. False if there are none, or too many. */
static bool take_digits(const char **text, int64_t *value)
{
    const char *start = *text;
    for (*value = 0; is_digit(**text); ++*text)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, **text - '0', value))
            return false;
    return *text > start;
}

bool value_parse_number(const char *text, int64_t *value, struct failure *failure)
{
    const char *rest = text;
    return (take_digits(&rest, value) && !*rest) ||
           fail(failure, "\"%s\" is not a whole number", text);
}

static int64_t time_unit_ns(const char *unit)
{
    static const int64_t ns[] = {
        1, 1000, NS_PER_MS, NS_PER_S, 60 * NS_PER_S, 3600 * NS_PER_S, 86400 * NS_PER_S};
    if (strcmp(unit, "M") == 0) /* the one unit whose case matters */
        unit = "min";
    int64_t index = find_word(*unit ? unit : "s", "n=ns u=us m=ms s=sec min h d");
    return index < 0 ? 0 : ns[index];
}

bool value_parse_time(const char *text, int64_t *ns, struct failure *failure)
{
    const char *rest = text;
    int64_t whole = 0;
    bool valid = (rest[0] == '.' && is_digit(rest[1])) || take_digits(&rest, &whole);
    double fraction = 0, place = 1;
    if (*rest == '.')
        for (rest++; is_digit(*rest); rest++)
            fraction += (*rest - '0') * (place /= 10);

    int64_t unit = time_unit_ns(rest + strspn(rest, " "));
    if (!valid || !unit || __builtin_mul_overflow(whole, unit, ns) ||
        __builtin_add_overflow(*ns, (int64_t)(fraction * (double)unit + 0.5), ns))
        return fail(failure, "\"%s\" is not a time, such as 500us, 100ms, 0.5s or 5min", text);
    return true;
}

void value_format_time(int64_t ns, char *out, size_t size)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;
    for (; unit + 1 < COUNT_OF(units) && ns % 1000 == 0; unit++)
        ns /= 1000;
    text_format(out, size, "%" PRId64 "%s", ns, units[unit]);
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
    text_format(choices, sizeof choices, "%s", keywords);
    for (char *at = choices; (at = strchr(at, '='));)
        *at = ' ';
    return fail(failure, "\"%s\" is not one of: %s", text, choices);
}

void value_format_keyword(int64_t value, const char *keywords, char *out, size_t size)
{
    for (; value > 0 && strchr(keywords, ' '); value--)
        keywords = strchr(keywords, ' ') + 1;
    text_format(out, size, "%.*s", (int)strcspn(keywords, " ="), keywords);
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

bool value_expand(const char *text, char *out, size_t size, struct failure *failure)
{
    size_t length = 0;
    *out = '\0';
    while (*text) {
        char name[256], letter[2] = {*text, '\0'};
        const char *piece = letter;
        if (*text == '$' && take_variable(&text, name, sizeof name))
            piece = getenv(name);
        else
            text += text[0] == '$' && text[1] == '$' ? 2 : 1;
        if (!piece)
            return fail(failure, "the environment variable %s is not set", name);
        if (!text_format(out + length, size - length, "%s", piece))
            return fail(failure, "the value is longer than %zu bytes", size - 1);
        length += strlen(piece);
    }
    return true;
}
