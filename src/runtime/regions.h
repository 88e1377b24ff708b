/* Regions and marks on the calling thread. A probe calls these between quiet_begin and quiet_end.
 */
#ifndef SYSPROF_RUNTIME_REGIONS_H
#define SYSPROF_RUNTIME_REGIONS_H

#include "runtime/probe_stream.h"

/* For a region that is matched by neither its name nor an address. */
enum { REGION_INNERMOST = 0 };

/* Its begin is written at once, so that it shows even if it never ends. `details` may be NULL. */
void region_open(enum spool_category category, uint32_t name, uint64_t key,
                 const struct details *details) EXPORTED(region_open);

/* Closes the innermost one of that category and key. False if there is none. */
bool region_close(enum spool_category category, uint64_t key, struct details *details)
    EXPORTED(region_close);

/* Where keys are addresses on the stack: gives up those that longjmp or an exception has left. */
void regions_abandon(enum spool_category category, uintptr_t frame);

/* One that is known only once it has ended, which is now. */
void region_add(enum spool_category category, uint32_t name, uint64_t begin_ticks,
                const struct details *details) EXPORTED(region_add);

void mark_add(uint32_t name, const struct details *details) EXPORTED(mark_add);

/* The calling thread's number, or -1. */
int32_t regions_thread(void) EXPORTED(regions_thread);

/* Once the settings are known: for the regions that this thread began before. */
void regions_apply_selection(void);

void regions_end_thread(void);

#endif
