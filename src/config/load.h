/* Layers the sources of settings: defaults, the preset, the files in order, the environment. */
#ifndef SYSPROF_CONFIG_LOAD_H
#define SYSPROF_CONFIG_LOAD_H

#include "config/options.h"

/* What a load had to say. Each line starts with its source, as in "FILE:LINE: ". */
struct diagnostics {
    byte_vec lines; /* each ends in a NUL */
    bool has_error;
};

void diagnostics_warn(struct diagnostics *diagnostics, const char *format, ...) PRINTF_LIKE(2);
void diagnostics_error(struct diagnostics *diagnostics, const char *format, ...) PRINTF_LIKE(2);

/* The line after `previous`, or the first for NULL; NULL after the last. */
const char *diagnostics_next(const struct diagnostics *diagnostics, const char *previous);

/* A parameter, so that the preloaded library opens the parsers only when a file is named. */
typedef void settings_file_reader(const char *path, struct settings *settings,
                                  struct diagnostics *diagnostics);

void settings_apply_preset(struct settings *settings, const char *name,
                           struct diagnostics *diagnostics);

/* After an error in any file, no file applies. The variables still do. */
void settings_load(struct settings *settings, settings_file_reader *read_file,
                   struct diagnostics *diagnostics);

#endif
