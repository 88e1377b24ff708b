/* Extrae's names that are no options here. They are written as in the option table. */
#ifndef SYSPROF_XML_VOCABULARY_H
#define SYSPROF_XML_VOCABULARY_H

#include <stddef.h>

enum foreign_kind {
    FOREIGN_NOT_APPLIED,
    FOREIGN_HARMLESS, /* sysprof behaves as it asks */
    FOREIGN_ALIAS,
};

struct foreign_name {
    const char *name;
    enum foreign_kind kind;
    const char *meaning; /* of an alias */
};

/* It ends with an empty entry. */
extern const struct foreign_name foreign_names[];

#endif
