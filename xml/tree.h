/* What a file says, in any syntax, with its lines. */
#ifndef SYSPROF_XML_TREE_H
#define SYSPROF_XML_TREE_H

#include "config/source.h"

enum node_kind {
    NODE_GROUP, /* also an XML element, whose value is its text */
    NODE_VALUE,
    NODE_ATTRIBUTE,
    NODE_NOTHING, /* null, or an empty list */
};

/* The items of a list are nodes of one name. */
struct node {
    const char *name, *value;
    long line;
    enum node_kind kind;
    struct node *children, *last_child, *next;
};

enum { TREE_MAX_DEPTH = 64 };

struct tree {
    struct source *source;
    struct node root;
    VEC(void *) blocks;
    size_t room; /* in the last block */
};

/* NULL without memory, which is then an error of the source. */
struct node *tree_add(struct tree *tree, struct node *parent, const char *name, long line);
const char *tree_keep(struct tree *tree, const void *text, size_t length);

/* Without the spaces around it. */
const char *tree_keep_trimmed(struct tree *tree, const char *text, size_t length);

/* False, with an error, past the limit. */
bool tree_allows_depth(struct tree *tree, int depth, long line);

void tree_free(struct tree *tree);

#define NODE_EACH(child, parent)                                                                   \
    for (const struct node *(child) = (parent)->children; (child); (child) = (child)->next)

/* The last child of that name, whatever its case; or NULL. */
const struct node *node_child(const struct node *parent, const char *name);

/* Each fills tree->root from UTF-8, or is false after an error. */
bool parse_xml(struct tree *tree, const char *text);
bool parse_json(struct tree *tree, const char *text);
bool parse_text_proto(struct tree *tree, const char *text);

#endif
