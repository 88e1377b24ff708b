#include "runtime/regions.h"

#include "base/memory.h"
#include "runtime/control.h"
#include "runtime/process.h"
#include "runtime/threads.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NO_SLOT = UINT16_MAX, MAX_REPEATED = 64 };

struct open_region {
    uint64_t key, begin_ticks;
    uint32_t name;
    uint16_t slot; /* none if it began in a pause */
    uint8_t category;
    bool is_selected;
};

struct thread_regions {
    struct probe_stream stream; /* opened by its first record */
    uint32_t number, count;
    uint64_t taken_slots[SPOOL_MAX_OPEN_REGIONS / 64];
    uint32_t too_deep[CATEGORIES];
    struct open_region open[SPOOL_MAX_OPEN_REGIONS];
};

static __thread struct {
    struct thread_regions *regions;
    bool has_ended;
} own __attribute__((tls_model("initial-exec")));

/* Not from malloc, which a signal handler that reaches a probe may have interrupted. */
static struct thread_regions *own_regions(void)
{
    if (LIKELY(own.regions && traced_process.phase != PHASE_STOPPED))
        return own.regions;
    if (own.has_ended || !process_begin())
        return NULL;
    struct thread_regions *regions = memory_map(sizeof *regions);
    if (!regions) {
        process_give_up(ENOMEM);
        return NULL;
    }
    regions->number = threads_number((pid_t)syscall(SYS_gettid));
    threads_watch_exit();
    return own.regions = regions;
}

static struct probe_record begin_of(const struct open_region *region, const struct details *details)
{
    return (struct probe_record){SPOOL_BEGIN,
                                 3,
                                 region->begin_ticks,
                                 {region->slot, region->category, region->name},
                                 details};
}

/* In a ring any filling may be the first that is left, so each repeats the open regions. */
static bool make_room(struct thread_regions *regions)
{
    struct probe_stream *stream = &regions->stream;
    if (UNLIKELY(!stream->stream.buffer))
        return regions->number < SPOOL_MAX_THREADS &&
               probe_stream_open(stream, SPOOL_FIRST_PROBES_STREAM + regions->number);
    if (UNLIKELY(probe_stream_make_room(stream)) && stream->stream.ring.wanted) {
        for (uint32_t i = 0; i < MIN(regions->count, MAX_REPEATED); i++) {
            struct probe_record begin = begin_of(&regions->open[i], NULL);
            if (regions->open[i].slot != NO_SLOT)
                probe_stream_put(stream, &begin);
        }
    }
    return true;
}

static uint16_t take_slot(struct thread_regions *regions)
{
    uint64_t *word = regions->taken_slots;
    while (*word == UINT64_MAX)
        word++;
    int bit = __builtin_ctzll(~*word);
    *word |= UINT64_C(1) << bit;
    return (uint16_t)((word - regions->taken_slots) * 64 + bit);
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
    for (uint32_t i = 0; own.regions && i < own.regions->count; i++)
        apply_selection(&own.regions->open[i]);
}

static void note_too_deep(struct thread_regions *regions, enum spool_category category)
{
    static atomic_flag has_told;
    regions->too_deep[category]++;
    if (!atomic_flag_test_and_set(&has_told))
        runtime_add_note(true,
                         "a thread had over 1024 regions open, and the further ones are left out");
}

void region_open(enum spool_category category, uint32_t name, uint64_t key,
                 const struct details *details)
{
    struct thread_regions *regions = own_regions();
    if (!regions)
        return;
    if (UNLIKELY(regions->count == SPOOL_MAX_OPEN_REGIONS)) {
        note_too_deep(regions, category);
        return;
    }
    struct open_region *region = &regions->open[regions->count];
    *region = (struct open_region){key, 0, name, NO_SLOT, (uint8_t)category, false};
    apply_selection(region);
    if (probes_are_recording() && make_room(regions)) {
        region->slot = take_slot(regions);
        region->begin_ticks = runtime_now();
        struct probe_record begin = begin_of(region, details);
        probe_stream_put(&regions->stream, &begin);
    }
    regions->count++;
}

static void close_at(struct thread_regions *regions, uint32_t place, struct details *details)
{
    struct open_region *region = &regions->open[place];
    if (region->slot != NO_SLOT) {
        struct probe_record end = {SPOOL_END, 1, runtime_now(), {region->slot}, details};
        make_room(regions);
        probe_stream_put(&regions->stream, &end);
        regions->taken_slots[region->slot / 64] &= ~(UINT64_C(1) << region->slot % 64);
    }
    if (region->is_selected)
        control_count_region(-1);
    if (place < --regions->count)
        memmove(region, region + 1, (regions->count - place) * sizeof *region);
}

static struct thread_regions *regions_if_any(void)
{
    return traced_process.phase == PHASE_STOPPED ? NULL : own.regions;
}

bool region_close(enum spool_category category, uint64_t key, struct details *details)
{
    struct thread_regions *regions = regions_if_any();
    if (regions && UNLIKELY(regions->too_deep[category])) {
        regions->too_deep[category]--;
        return true;
    }
    for (uint32_t place = regions ? regions->count : 0; place-- > 0;) {
        if (regions->open[place].category == category && regions->open[place].key == key) {
            close_at(regions, place, details);
            return true;
        }
    }
    return false;
}

void regions_abandon(enum spool_category category, uintptr_t frame)
{
    struct thread_regions *regions = regions_if_any();
    for (uint32_t place = regions ? regions->count : 0; place-- > 0;) {
        if (regions->open[place].category != category)
            continue;
        if (regions->open[place].key > frame)
            return;
        struct details details;
        details.size = regions->too_deep[category] = 0;
        details_add(&details, DETAIL_ABANDONED, 1);
        close_at(regions, place, &details);
    }
}

static void add_record(const struct probe_record *record)
{
    struct thread_regions *regions = own_regions();
    if (regions && probes_are_recording() && make_room(regions))
        probe_stream_put(&regions->stream, record);
}

void region_add(enum spool_category category, uint32_t name, uint64_t begin_ticks,
                const struct details *details)
{
    add_record(&(struct probe_record){
        SPOOL_REGION, 3, begin_ticks, {runtime_now() - begin_ticks, category, name}, details});
}

void mark_add(uint32_t name, const struct details *details)
{
    add_record(&(struct probe_record){SPOOL_MARK, 1, runtime_now(), {name}, details});
}

int32_t regions_thread(void)
{
    const struct thread_regions *regions = own_regions();
    return regions ? (int32_t)regions->number : -1;
}

void regions_end_thread(void)
{
    struct thread_regions *regions = regions_if_any();
    own.has_ended = true;
    if (!regions)
        return;
    while (regions->count)
        close_at(regions, regions->count - 1, NULL);
    if (regions->stream.stream.buffer)
        spool_stream_close(&traced_process.writer, &regions->stream.stream);
    threads_forget_number((pid_t)syscall(SYS_gettid), regions->number);
    own.regions = NULL;
    munmap(regions, sizeof *regions);
}
