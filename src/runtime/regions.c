#include "runtime/regions.h"

#include "base/text.h"
#include "runtime/control.h"
#include "runtime/process.h"
#include "runtime/threads.h"

#include <stdatomic.h>
#include <string.h>

enum { MAX_OPEN_REGIONS = 256, NAME_SIZE = 256 };

struct open_region {
    uint64_t begin_ticks;
    bool is_selected, is_hidden;
    char name[NAME_SIZE];
};

static struct spool_stream stream;

static void open_stream(void)
{
    if (!spool_stream_open(&traced_process.writer, &stream, SPOOL_REGIONS_STREAM))
        process_give_up(ENOMEM);
}

void regions_append(enum spool_record_type type, const struct spool_field *fields, size_t count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_stream);
    if (traced_process.phase != PHASE_STOPPED)
        control_append(&stream, type, fields, count);
}

static void apply_selection(struct open_region *region)
{
    if (region->is_selected || !control_selects_region(region->name))
        return;
    region->is_selected = true;
    control_count_region(1);
}

void regions_apply_selection(void)
{
    if (this_thread.recorder)
        VEC_EACH (region, this_thread.recorder->regions)
            apply_selection(region);
}

/* Until the job's directory is known, regions are not kept: a process may never start MPI. */
static void close_region(struct recorder *recorder, struct open_region *region)
{
    static atomic_flag has_told;
    bool is_wanted =
        traced_process.phase == PHASE_RECORDING && !region->is_hidden && !traced_process.is_over;
    if (is_wanted && traced_process.settings.mode == MODE_PROFILE) {
        if (!atomic_flag_test_and_set(&has_told))
            runtime_add_note(false, "a profile keeps none of the program's own regions");
    } else if (is_wanted) {
        regions_append(SPOOL_REGION, SPOOL_FIELDS(FIELD_NUMBER(recorder->thread),
                                                  FIELD_NUMBER(region->begin_ticks),
                                                  FIELD_NUMBER(runtime_now() - region->begin_ticks),
                                                  FIELD_TEXT(region->name)));
    }
    if (region->is_selected)
        control_count_region(-1);
    memmove(region, region + 1, (size_t)(&VEC_LAST(recorder->regions) - region) * sizeof *region);
    recorder->regions.count--;
}

void region_begin(const char *name)
{
    if (!name || this_thread.note == NOTE_BUSY)
        return;
    struct quiet quiet = quiet_begin();
    struct recorder *recorder = !process_begin()       ? NULL
                                : this_thread.recorder ? this_thread.recorder
                                                       : threads_adopt();
    if (recorder && recorder->regions.count < MAX_OPEN_REGIONS &&
        VEC_PUSH(recorder->regions, (struct open_region){0})) {
        struct open_region *region = &VEC_LAST(recorder->regions);
        text_format(region->name, sizeof region->name, "%s", name);
        apply_selection(region);
        region->is_hidden = traced_process.paused;
        region->begin_ticks = runtime_now();
    }
    quiet_end(quiet);
}

void region_end(const char *name)
{
    struct recorder *recorder = this_thread.recorder;
    if (!name || !recorder || this_thread.note == NOTE_BUSY)
        return;
    struct quiet quiet = quiet_begin();
    size_t place = recorder->regions.count;
    while (place && strncmp(recorder->regions.items[place - 1].name, name, NAME_SIZE - 1) != 0)
        place--;
    if (place)
        close_region(recorder, &recorder->regions.items[place - 1]);
    quiet_end(quiet);
}

void regions_end_all(struct recorder *recorder)
{
    while (recorder->regions.count)
        close_region(recorder, &VEC_LAST(recorder->regions));
    VEC_FREE(recorder->regions);
}
