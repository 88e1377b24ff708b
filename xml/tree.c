#include "xml/tree.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

enum { BLOCK_BYTES = 32 << 10 };

static void *allocate(struct tree *tree, size_t size)
{
    size = (size + 7) / 8 * 8;
    if (size > tree->room) {
        void *block = memory_zeroed(1, MAX(size, BLOCK_BYTES));
        if (!block || !VEC_PUSH(tree->blocks, block)) {
            free(block);
            source_error(tree->source, 0, "out of memory");
            return NULL;
        }
        tree->room = MAX(size, BLOCK_BYTES);
    }
    tree->room -= size;
    return (char *)VEC_LAST(tree->blocks) + tree->room;
}

const char *tree_keep(struct tree *tree, const void *text, size_t length)
{
    char *copy = length ? allocate(tree, length + 1) : NULL;
    return copy ? memcpy(copy, text, length) : "";
}

const char *tree_keep_trimmed(struct tree *tree, const char *text, size_t length)
{
    for (; length && strchr(TEXT_SPACES, *text); length--)
        text++;
    while (length && strchr(TEXT_SPACES, text[length - 1]))
        length--;
    return tree_keep(tree, text, length);
}

struct node *tree_add(struct tree *tree, struct node *parent, const char *name, long line)
{
    struct node *node = allocate(tree, sizeof *node);
    if (!node)
        return NULL;
    *node = (struct node){.name = name, .value = "", .line = line};
    *(parent->last_child ? &parent->last_child->next : &parent->children) = node;
    return parent->last_child = node;
}

bool tree_allows_depth(struct tree *tree, int depth, long line)
{
    if (depth > TREE_MAX_DEPTH)
        source_error(tree->source, line, "it is nested more than %d levels deep", TREE_MAX_DEPTH);
    return depth <= TREE_MAX_DEPTH;
}

void tree_free(struct tree *tree)
{
    VEC_EACH (block, tree->blocks)
        free(*block);
    VEC_FREE(tree->blocks);
}

const struct node *node_child(const struct node *parent, const char *name)
{
    const struct node *found = NULL;
    NODE_EACH (child, parent)
        if (text_same_word(child->name, name))
            found = child;
    return found;
}
