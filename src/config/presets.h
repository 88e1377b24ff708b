/* The built-in configurations. */
#ifndef SYSPROF_CONFIG_PRESETS_H
#define SYSPROF_CONFIG_PRESETS_H

#include "config/source.h"

struct preset {
    const char *name, *help;
    const char *const *values; /* an option's name, its value, and so on until a NULL */
};

/* It ends with an empty entry. */
extern const struct preset presets[];

void preset_apply(struct configuration *config, const char *name, const char *asked_by);

#endif
