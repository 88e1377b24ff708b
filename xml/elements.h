/* The option table seen as a tree of XML elements. */
#ifndef SYSPROF_XML_ELEMENTS_H
#define SYSPROF_XML_ELEMENTS_H

#include "config/options.h"

/* A run of options whose names share their first `length` letters. */
struct element {
    const struct option_entry *first, *children, *end; /* its text and attributes come first */
    size_t length;
    char tag[64];
};

/* All of a table, as the contents of `tag`. */
struct element element_of_table(const struct option_table *table, const char *tag);

/* The child that starts at that option. The next starts at its end. */
struct element element_child(const struct element *parent, const struct option_entry *first);

/* NULL if it has none. */
const struct option_entry *element_text(const struct element *element);
const struct option_entry *element_switch(const struct element *element);

/* NULL for its text. */
static inline const char *element_attribute(const struct element *element,
                                            const struct option_entry *option)
{
    return option->name[element->length] ? option->name + element->length + 1 : NULL;
}

#endif
