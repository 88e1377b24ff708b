/* JSON, with comments and trailing commas. */
#include "xml/lexer.h"

#include <string.h>

static void parse_value(struct lexer *lexer, struct node *parent, struct node *node, int depth);

/* False after the last. */
static bool has_next(struct lexer *lexer, char closer, bool is_first, const struct node *node)
{
    if (!is_first && !lexer_accept(lexer, ',') &&
        (lexer->kind != TOKEN_MARK || lexer->mark != closer))
        lexer_expected(lexer, "\",\" or the \"%c\" of line %ld", closer, node->line);
    return !lexer->has_failed && !lexer_accept(lexer, closer);
}

static void parse_members(struct lexer *lexer, struct node *object, int depth)
{
    for (bool is_first = true;
         lexer_allows_depth(lexer, depth) && has_next(lexer, '}', is_first, object);
         is_first = false) {
        long line = lexer->token_line;
        bool is_name = lexer->kind == TOKEN_STRING || lexer->kind == TOKEN_WORD;
        struct node *member =
            is_name ? tree_add(lexer->tree, object, lexer_take_text(lexer), line) : NULL;
        if (!member)
            lexer_expected(lexer, "a key in quotes");
        else if (!lexer_accept(lexer, ':'))
            lexer_expected(lexer, "\":\" after \"%.80s\"", member->name);
        else
            parse_value(lexer, object, member, depth);
    }
}

static void parse_items(struct lexer *lexer, struct node *parent, struct node *first, int depth)
{
    first->kind = NODE_NOTHING;
    for (bool is_first = true;
         lexer_allows_depth(lexer, depth) && has_next(lexer, ']', is_first, first);
         is_first = false) {
        struct node *item =
            is_first ? first : tree_add(lexer->tree, parent, first->name, lexer->token_line);
        if (!item)
            return;
        parse_value(lexer, parent, item, depth);
    }
}

static void parse_value(struct lexer *lexer, struct node *parent, struct node *node, int depth)
{
    if (lexer_accept(lexer, '{')) {
        node->kind = NODE_GROUP;
        parse_members(lexer, node, depth + 1);
    } else if (lexer_accept(lexer, '[')) {
        parse_items(lexer, parent, node, depth + 1);
    } else if (lexer->kind == TOKEN_STRING || lexer->kind == TOKEN_WORD) {
        bool is_word = lexer->kind == TOKEN_WORD;
        node->value = lexer_take_text(lexer);
        node->kind = is_word && strcmp(node->value, "null") == 0 ? NODE_NOTHING : NODE_VALUE;
    } else {
        lexer_expected(lexer, "a value for \"%.80s\"", node->name);
    }
}

bool parse_json(struct tree *tree, const char *text)
{
    struct lexer lexer = lexer_start(tree, "JSON", text);
    tree->root.line = lexer.token_line;
    if (lexer_accept(&lexer, '{'))
        parse_members(&lexer, &tree->root, 1);
    else
        lexer_expected(&lexer, "\"{\"");
    if (lexer.kind != TOKEN_END)
        lexer_expected(&lexer, "nothing more");
    return lexer_finish(&lexer);
}
