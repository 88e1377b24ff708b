/* What each dialect means. */
#ifndef SYSPROF_XML_DIALECTS_H
#define SYSPROF_XML_DIALECTS_H

#include "xml/rules.h"

void extrae_apply(struct source *source, const struct node *root);

extern const struct dialect profiler_dialect, perfetto_dialect, section_dialect, rocprof_dialect;

/* Reads and parses a file. False after an error. */
bool tree_read_file(struct tree *tree, const char *path);

#endif
