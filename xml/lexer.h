/* The tokens of protobuf's text format and of JSON, which are nearly the same. No JSON library
 * gives the line of a value, or takes comments and trailing commas. */
#ifndef SYSPROF_XML_LEXER_H
#define SYSPROF_XML_LEXER_H

#include "xml/tree.h"

enum token_kind { TOKEN_END, TOKEN_WORD, TOKEN_STRING, TOKEN_MARK };

struct lexer {
    struct tree *tree;
    const char *syntax; /* its name, for errors */
    const char *at;
    long line;
    bool has_failed; /* from then on, every token is the end */

    enum token_kind kind;
    long token_line;
    char mark;
    byte_vec text; /* of a word, or of a string without its quotes and escapes */
};

struct lexer lexer_start(struct tree *tree, const char *syntax, const char *text);
void lexer_advance(struct lexer *lexer);

/* Moves past it, if it is the current token. */
bool lexer_accept(struct lexer *lexer, char mark);

/* Fails with "expected WHAT, but found" the current token. */
void lexer_expected(struct lexer *lexer, const char *what, ...) PRINTF_LIKE(2);

/* The current word or string, which it moves past. */
const char *lexer_take_text(struct lexer *lexer);

/* False, as a failure, past the limit. */
bool lexer_allows_depth(struct lexer *lexer, int depth);

/* Whether it never failed. */
bool lexer_finish(struct lexer *lexer);

/* Past spaces and comments. */
const char *lexer_first_token(const char *text);

#endif
