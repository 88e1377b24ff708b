/* Which names may stand in a configuration file. Names are as in the option table. */
#ifndef SYSPROF_XML_VOCABULARY_H
#define SYSPROF_XML_VOCABULARY_H

#include <stdbool.h>

enum name_kind {
    NAME_UNKNOWN,
    NAME_OURS,        /* an option, or an element that holds some */
    NAME_NOT_APPLIED, /* Extrae's, for something that sysprof does not do */
    NAME_HARMLESS,    /* Extrae's, and sysprof behaves as it asks */
};

/* `value` may be NULL. It matters for names of which only some values are honoured. */
enum name_kind vocabulary_classify(const char *name, const char *value);

/* The last part of a known name that differs little from the last part of `name`. */
bool vocabulary_suggest(const char *name, char suggestion[64]);

#endif
