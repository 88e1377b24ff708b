#ifndef SYSPROF_MERGER_MANIFEST_H
#define SYSPROF_MERGER_MANIFEST_H

#include "merger/merge.h"

/* All workers call this. Worker 0 gets the manifest up to its list of files. */
void manifest_begin(struct merge *merge, byte_vec *manifest, struct failure *first_damage);

void manifest_add_file(byte_vec *manifest, const char *name, uint64_t size);
void manifest_end(byte_vec *manifest, struct column_encoder *encoder, struct index_row *index,
                  size_t count);

#endif
