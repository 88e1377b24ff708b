/* Protobuf's text format, without a schema. protobuf-c has no reader for it. */
#include "xml/lexer.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>

static void parse_fields(struct lexer *lexer, struct node *parent, char closer, int depth);

/* Hexadecimal becomes decimal, and 1.5f loses its f. */
static const char *plain_number(struct tree *tree, const char *word)
{
    char *end, decimal[32];
    size_t length = strlen(word);
    if (text_same_letters(word, "0x", 2)) {
        errno = 0;
        unsigned long long value = strtoull(word, &end, 16);
        text_format(decimal, sizeof decimal, "%llu", value);
        return *end || errno ? word : tree_keep(tree, decimal, strlen(decimal));
    }
    bool is_float = length > 1 && strspn(word, "0123456789.eE+-") == length - 1 &&
                    text_lower(word[length - 1]) == 'f';
    return is_float && strchr("0123456789.", *word) ? tree_keep(tree, word, length - 1) : word;
}

/* Strings that follow one another are one. */
static const char *take_strings(struct lexer *lexer)
{
    byte_vec joined = {0};
    for (; lexer->kind == TOKEN_STRING; lexer_advance(lexer))
        bytes_put(&joined, lexer->text.items, lexer->text.count);
    const char *text = tree_keep_trimmed(lexer->tree, (const char *)joined.items, joined.count);
    VEC_FREE(joined);
    return text;
}

static void parse_value(struct lexer *lexer, struct node *node, int depth)
{
    char closer = (char)(lexer_accept(lexer, '{') ? '}' : lexer_accept(lexer, '<') ? '>' : '\0');
    node->kind = closer ? NODE_GROUP : NODE_VALUE;
    if (closer)
        parse_fields(lexer, node, closer, depth + 1);
    else if (lexer->kind == TOKEN_STRING)
        node->value = take_strings(lexer);
    else if (lexer->kind == TOKEN_WORD)
        node->value = plain_number(lexer->tree, lexer_take_text(lexer));
    else
        lexer_expected(lexer, "a value for %.80s (put text in quotes)", node->name);
}

static void parse_list(struct lexer *lexer, struct node *parent, struct node *node, int depth)
{
    node->kind = NODE_NOTHING;
    for (bool is_first = true; !lexer->has_failed && !lexer_accept(lexer, ']'); is_first = false) {
        node = is_first ? node : tree_add(lexer->tree, parent, node->name, lexer->token_line);
        if (!node)
            return;
        parse_value(lexer, node, depth);
        if (!lexer_accept(lexer, ',') && (lexer->kind != TOKEN_MARK || lexer->mark != ']'))
            lexer_expected(lexer, "\",\" or \"]\" in the list of %.80s", node->name);
    }
}

/* An extension's name is in brackets, and may be a URL. */
static const char *take_name(struct lexer *lexer)
{
    if (lexer->kind == TOKEN_WORD)
        return lexer_take_text(lexer);
    if (!lexer_accept(lexer, '['))
        return NULL;
    const char *name = NULL;
    while (lexer->kind == TOKEN_WORD) {
        name = lexer_take_text(lexer);
        lexer_accept(lexer, '/');
    }
    return lexer_accept(lexer, ']') ? name : NULL;
}

static void parse_field(struct lexer *lexer, struct node *parent, int depth)
{
    long line = lexer->token_line;
    const char *name = take_name(lexer);
    struct node *node = name ? tree_add(lexer->tree, parent, name, line) : NULL;
    if (!node) {
        lexer_expected(lexer, "a field's name");
        return;
    }
    if (!lexer_accept(lexer, ':') && (lexer->kind != TOKEN_MARK || !strchr("{<[", lexer->mark))) {
        lexer->token_line = line;
        lexer_expected(lexer, "\":\" or \"{\" after %.80s", name);
    } else if (lexer_accept(lexer, '[')) {
        parse_list(lexer, parent, node, depth);
    } else {
        parse_value(lexer, node, depth);
    }
    if (!lexer_accept(lexer, ','))
        lexer_accept(lexer, ';');
}

static void parse_fields(struct lexer *lexer, struct node *parent, char closer, int depth)
{
    while (lexer_allows_depth(lexer, depth) &&
           (closer ? !lexer_accept(lexer, closer) : lexer->kind != TOKEN_END)) {
        if (lexer->kind == TOKEN_END)
            lexer_expected(lexer, "\"%c\" to close %.80s from line %ld", closer, parent->name,
                           parent->line);
        else
            parse_field(lexer, parent, depth);
    }
}

bool parse_text_proto(struct tree *tree, const char *text)
{
    struct lexer lexer = lexer_start(tree, "protobuf text", text);
    parse_fields(&lexer, &tree->root, '\0', 0);
    return lexer_finish(&lexer);
}
