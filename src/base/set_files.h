/* The names of the protobuf set's files. The runtime needs them without needing protobuf. */
#ifndef SYSPROF_BASE_SET_FILES_H
#define SYSPROF_BASE_SET_FILES_H

#include <stdbool.h>

#define SET_MANIFEST "manifest.pb"
#define SET_MAGIC "sysprof-mpi" /* in the first packet of every file */
#define SET_DRAFT_SUFFIX ".draft"

enum set_part { SET_EVENTS, SET_SYSTEM_METRICS, SET_DISK_METRICS, SET_GPU_METRICS, SET_PARTS };
enum { SET_NAME_SIZE = 64 };

/* events.pb, then events.1.pb and so on. */
void set_file_name(char name[SET_NAME_SIZE], enum set_part part, unsigned shard);

bool set_files_exist(const char *directory);

/* Removes the set, or the drafts of one, but no file that merely has such a name. */
void set_files_remove(const char *directory, bool drafts);

#endif
