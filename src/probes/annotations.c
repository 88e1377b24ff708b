/* What sysprof-mpi.h calls. */
#include "runtime/process.h"
#include "runtime/regions.h"
#include "runtime/thread_state.h"

void region_begin(const char *name) EXPORTED(region_begin);
void region_end(const char *name) EXPORTED(region_end);

void region_begin(const char *name)
{
    if (!name || this_thread.note == NOTE_BUSY)
        return;
    struct quiet quiet = quiet_begin();
    uint32_t label = process_begin() ? label_for_name(name) : 0;
    if (label)
        region_open(CATEGORY_USER, label, label, NULL);
    quiet_end(quiet);
}

void region_end(const char *name)
{
    if (!name || this_thread.note == NOTE_BUSY)
        return;
    struct quiet quiet = quiet_begin();
    if (process_begin())
        region_close(CATEGORY_USER, label_for_name(name), NULL);
    quiet_end(quiet);
}
