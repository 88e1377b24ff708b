#include "xml/elements.h"

#include "base/text.h"

#include <string.h>

static void find_children(struct element *element)
{
    element->children = element->first;
    while (element->children < element->end &&
           strchr("@", element->children->name[element->length]))
        element->children++;
}

struct element element_of_table(const struct option_table *table, const char *tag)
{
    struct element element = {.first = table->entries, .end = table->entries + table->count};
    text_format(element.tag, sizeof element.tag, "%s", tag);
    find_children(&element);
    return element;
}

struct element element_child(const struct element *parent, const struct option_entry *first)
{
    size_t start = parent->length + (parent->length > 0),
           length = strcspn(first->name + start, "/@");
    struct element child = {.first = first, .end = first, .length = start + length};
    text_format(child.tag, sizeof child.tag, "%.*s", (int)length, first->name + start);
    while (child.end < parent->end && option_is_within(child.end, first->name, child.length))
        child.end++;
    find_children(&child);
    return child;
}

const struct option_entry *element_text(const struct element *element)
{
    return element->first->name[element->length] ? NULL : element->first;
}

const struct option_entry *element_switch(const struct element *element)
{
    for (const struct option_entry *option = element->first; option < element->children; option++)
        if (strcmp(option->name + element->length, "@enabled") == 0)
            return option;
    return NULL;
}
