/* The application's own regions, and the stream that they share with bursts. */
#ifndef SYSPROF_RUNTIME_REGIONS_H
#define SYSPROF_RUNTIME_REGIONS_H

#include "runtime/recorder.h"

void region_begin(const char *name) EXPORTED(region_begin);
void region_end(const char *name) EXPORTED(region_end);

/* Once the settings are known: for the regions that this thread began before. */
void regions_apply_selection(void);

/* When a thread ends. */
void regions_end_all(struct recorder *recorder);

void regions_append(enum spool_record_type type, const struct spool_field *fields, size_t count);

#endif
