/* Layers the sources of settings: defaults, the preset, the files in order, the environment, flags.
 */
#ifndef SYSPROF_CONFIG_LOAD_H
#define SYSPROF_CONFIG_LOAD_H

#include "config/source.h"

/* A parameter, so that the preloaded library opens the parsers only when a file is named. */
typedef void settings_file_reader(const char *path, struct configuration *config);

/* Each replaces its variable, unless it is NULL. */
struct config_flags {
    const char *preset, *output;
    char *const *files;
    size_t file_count;
};

/* After an error in the preset or any file, none of them applies. The rest still does. */
void configuration_load(struct configuration *config, struct config_flags flags,
                        settings_file_reader *read_file);

#endif
