#include "xml/lexer.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void give_up(struct lexer *lexer)
{
    lexer->has_failed = true;
    lexer->kind = TOKEN_END;
}

static void reject(struct lexer *lexer, const char *problem)
{
    if (!lexer->has_failed)
        source_error(lexer->tree->source, lexer->token_line, "not well-formed %s: %s",
                     lexer->syntax, problem);
    give_up(lexer);
}

const char *lexer_first_token(const char *text)
{
    for (const char *end;;) {
        text += strspn(text, TEXT_SPACES "\f\v");
        if (*text == '#' || text_starts_with(text, "//"))
            text += strcspn(text, "\n");
        else if (text_starts_with(text, "/*") && (end = strstr(text + 2, "*/")))
            text = end + 2;
        else if (text_starts_with(text, "\xc2\xa0")) /* a no-break space, pasted from a page */
            text += 2;
        else
            return text;
    }
}

static int digit_value(char letter)
{
    const char *digits = "0123456789abcdef",
               *found = letter ? strchr(digits, text_lower(letter)) : NULL;
    return found ? (int)(found - digits) : 16;
}

/* 0 if there are fewer than `least`. */
static uint32_t take_digits(const char **at, int base, int least, int most)
{
    uint32_t value = 0;
    int count = 0;
    for (; count < most && digit_value(**at) < base; count++)
        value = value * (uint32_t)base + (uint32_t)digit_value(*(*at)++);
    return count < least ? 0 : value;
}

static uint32_t take_code_point(const char **at, char letter)
{
    uint32_t point = letter == 'u' ? take_digits(at, 16, 4, 4) : take_digits(at, 16, 8, 8);
    if (point >> 10 == 0xd800 >> 10 && text_starts_with(*at, "\\u")) {
        *at += 2;
        uint32_t low = take_digits(at, 16, 4, 4);
        return low >> 10 == 0xdc00 >> 10 ? 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff)) : 0;
    }
    return point > 0x10ffff || point >> 11 == 0xd800 >> 11 ? 0 : point;
}

/* False for one that is unknown, or that means a NUL. */
static bool take_escape(const char **at, byte_vec *out)
{
    static const char letters[] = "abfnrtv\\'\"?/", meanings[] = "\a\b\f\n\r\t\v\\'\"?/";
    char letter = **at;
    uint32_t value = 0;
    if (digit_value(letter) < 8) {
        value = take_digits(at, 8, 1, 3) & 0xff;
    } else if (letter && ++*at && strchr(letters, letter)) {
        value = (uint8_t)meanings[strchr(letters, letter) - letters];
    } else if (letter == 'x') {
        value = take_digits(at, 16, 1, 2);
    } else if (letter == 'u' || letter == 'U') {
        value = take_code_point(at, letter);
        text_put_utf8(out, value);
        return value;
    }
    VEC_PUSH(*out, (uint8_t)value);
    return value;
}

static void take_string(struct lexer *lexer)
{
    char problem[160];
    const char *start = lexer->at, *at = start + 1;
    lexer->kind = TOKEN_STRING;
    while (*at && *at != *start && *at != '\n') {
        const char *letter = at++;
        if (*letter != '\\') {
            VEC_PUSH(lexer->text, (uint8_t)*letter);
        } else if (!take_escape(&at, &lexer->text)) {
            text_format(problem, sizeof problem, "bad escape %.*s; write a backslash as \\\\",
                        (int)(at - letter), letter);
            reject(lexer, problem);
            return;
        }
    }
    lexer->at = at + (*at == *start);
    if (*at == *start)
        return;
    text_format(problem, sizeof problem, "%.*s has no closing quote",
                (int)MIN(strcspn(start, "\r\n"), 80), start);
    reject(lexer, problem);
}

static bool is_word_letter(char letter)
{
    char lower = text_lower(letter);
    return (lower >= 'a' && lower <= 'z') || digit_value(letter) < 10 ||
           (letter && strchr("_.+-", letter));
}

void lexer_advance(struct lexer *lexer)
{
    if (lexer->has_failed)
        return;
    const char *start = lexer_first_token(lexer->at);
    for (; lexer->at < start; lexer->at++)
        lexer->line += *lexer->at == '\n';
    lexer->token_line = *start ? lexer->line : lexer->token_line;
    lexer->text.count = 0;
    if (!*start) {
        lexer->kind = TOKEN_END;
    } else if (*start == '"' || *start == '\'') {
        take_string(lexer);
    } else {
        lexer->kind = is_word_letter(*start) ? TOKEN_WORD : TOKEN_MARK;
        lexer->mark = *start;
        for (lexer->at += MAX(text_utf8_length(start), 1);
             lexer->kind == TOKEN_WORD && is_word_letter(*lexer->at);)
            lexer->at++;
        bytes_put(&lexer->text, start, (size_t)(lexer->at - start));
    }
}

struct lexer lexer_start(struct tree *tree, const char *syntax, const char *text)
{
    struct lexer lexer = {.tree = tree, .syntax = syntax, .at = text, .line = 1, .token_line = 1};
    lexer_advance(&lexer);
    return lexer;
}

bool lexer_accept(struct lexer *lexer, char mark)
{
    if (lexer->kind != TOKEN_MARK || lexer->mark != mark)
        return false;
    lexer_advance(lexer);
    return true;
}

void lexer_expected(struct lexer *lexer, const char *what, ...)
{
    char wanted[256], problem[512];
    va_list arguments;
    va_start(arguments, what);
    vsnprintf(wanted, sizeof wanted, what, arguments);
    va_end(arguments);
    if (lexer->kind == TOKEN_END)
        text_format(problem, sizeof problem, "expected %s, but the file ends", wanted);
    else
        text_format(problem, sizeof problem, "expected %s, but found \"%.80s\"", wanted,
                    bytes_as_text(&lexer->text));
    reject(lexer, problem);
}

const char *lexer_take_text(struct lexer *lexer)
{
    const char *text =
        tree_keep_trimmed(lexer->tree, (const char *)lexer->text.items, lexer->text.count);
    lexer_advance(lexer);
    return text;
}

bool lexer_allows_depth(struct lexer *lexer, int depth)
{
    if (!lexer->has_failed && !tree_allows_depth(lexer->tree, depth, lexer->token_line))
        give_up(lexer);
    return !lexer->has_failed;
}

bool lexer_finish(struct lexer *lexer)
{
    VEC_FREE(lexer->text);
    return !lexer->has_failed;
}
