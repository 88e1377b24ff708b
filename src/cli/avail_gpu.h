/* What sysprof-avail finds out about GPUs. */
#ifndef SYSPROF_CLI_AVAIL_GPU_H
#define SYSPROF_CLI_AVAIL_GPU_H

#include "cli/avail.h"

/* Tries the node's own. */
void avail_try_gpus(struct settings settings);

/* Plans the configured metrics for a chip that need not be there. Returns an exit status. */
int avail_plan_chip(const char *chip, const struct settings *settings);

#endif
