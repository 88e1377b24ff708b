/* The meaning of an Extrae-style XML tree. */
#ifndef SYSPROF_XML_EXTRAE_H
#define SYSPROF_XML_EXTRAE_H

#include "config/load.h"

#include <libxml/tree.h>

struct extrae_file {
    const char *path;
    int skipped_lines; /* before what the parser saw */
    struct settings *settings;
    struct diagnostics *diagnostics;

    /* What is valid for Extrae and has no effect here, gathered into one warning. */
    char not_applied[1024];
    long not_applied_line;
};

void extrae_apply(struct extrae_file *file, const xmlNode *root);

#endif
