/* Which executable or library a call site lies in. */
#ifndef SYSPROF_RUNTIME_MODULES_H
#define SYSPROF_RUNTIME_MODULES_H

#include "runtime/recorder.h"

/* It rises when a library is closed, since the next may get the same addresses. */
extern _Atomic uint32_t modules_unload_epoch;

/* Defines the module in the spool if it is new. `cache` is the caller's, and is returned. For
 * code in no file the id and base are 0. */
const struct module_range *modules_find(struct module_range *cache, const void *address);

/* Whether the call that returns to `site` is the MPI library's own. */
bool modules_is_internal_call(struct module_range *cache, const void *site);

#endif
