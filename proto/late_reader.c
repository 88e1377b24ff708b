#include "proto/late_reader.h"

#include "base/crc32c.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/set_files.h"
#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define MAX_TIME_NS (UINT64_C(1) << 56)

struct late_reader {
    char directory[PATH_MAX];
    int64_t rank; /* whose events are loaded */
    VEC(Sysprof__Packet *) packets;
    Sysprof__Block head;
    Sysprof__Metric metric;
    VEC(char *) texts;
};

static void unload(struct late_reader *late, size_t kept)
{
    while (late->packets.count > kept)
        packet_free(late->packets.items[--late->packets.count]);
}

static bool is_event(const Sysprof__Packet *packet)
{
    const Sysprof__LateEvent *event = packet->late_event;
    return packet->content_case == SYSPROF__PACKET__CONTENT_LATE_EVENT &&
           event->begin_ns < MAX_TIME_NS && event->end_ns < MAX_TIME_NS &&
           (event->name || event->kind == SYSPROF__LATE_EVENT__KIND__END) &&
           (event->category || event->kind != SYSPROF__LATE_EVENT__KIND__REGION);
}

/* Keeps the batches whose checksums hold. False if there is more than those. */
static bool parse(struct set_reader *set, const byte_vec *bytes)
{
    struct late_reader *late = set->late;
    struct cursor in = cursor_over(bytes->items, bytes->count);
    size_t checked_packets = 0;
    bool is_intact = false;
    for (const uint8_t *start; cursor_has_more(&in) && (start = in.at);) {
        Sysprof__Packet *packet = packet_take(&in);
        is_intact =
            packet && packet->content_case == SYSPROF__PACKET__CONTENT_FOOTER &&
            crc32c_matches(packet->footer->crc32c, bytes->items, (size_t)(start - bytes->items));
        if (!packet || !VEC_PUSH(late->packets, packet)) {
            packet_free(packet);
            break;
        }
        checked_packets = is_intact ? late->packets.count : checked_packets;
    }
    unload(late, checked_packets);
    const Sysprof__Packet *first = late->packets.count ? late->packets.items[0] : NULL;
    if (first && (first->content_case != SYSPROF__PACKET__CONTENT_HEADER ||
                  first->header->job_id != set->job_id))
        unload(late, 0); /* an earlier job left it */
    return is_intact || !bytes->count;
}

static void load(struct set_reader *set, uint32_t rank)
{
    struct late_reader *late = set->late;
    char path[PATH_MAX];
    byte_vec bytes = {0};
    if (late->rank == rank)
        return;
    unload(late, 0);
    late->rank = rank;
    if (!set->ranks.items[rank]->has_ending_ns ||
        !text_format(path, sizeof path, "%s/" SET_LATE_FILE, late->directory, rank))
        return;
    if (file_read_all(path, SET_MAX_LATE_BYTES, &bytes) ? !parse(set, &bytes) : errno != ENOENT)
        fail(&set->late_damage, SET_LATE_FILE " is damaged or cut short", rank);
    VEC_FREE(bytes);
}

static enum block_kind kind_of(const Sysprof__LateEvent *event)
{
    return event->kind == SYSPROF__LATE_EVENT__KIND__REGION   ? BLOCK_REGIONS
           : event->kind == SYSPROF__LATE_EVENT__KIND__MARK   ? BLOCK_MARKS
           : event->kind == SYSPROF__LATE_EVENT__KIND__SAMPLE ? BLOCK_SAMPLES
                                                              : BLOCK_KINDS;
}

/* The same for the events that make one block. */
static int64_t block_key(const Sysprof__LateEvent *event)
{
    return (int64_t)hash_add_text(kind_of(event),
                                  kind_of(event) == BLOCK_SAMPLES ? event->name : "");
}

static void add_to_index(struct set_reader *set, uint32_t rank)
{
    static Sysprof__Warning overflow = SYSPROF__WARNING__INIT;
    struct map known = {0};
    load(set, rank);
    VEC_EACH (packet, set->late->packets) {
        const Sysprof__LateEvent *event = (*packet)->late_event;
        if (is_event(*packet) && kind_of(event) != BLOCK_KINDS &&
            !map_count(&known, (uint64_t)block_key(event)))
            VEC_PUSH(set->index, (struct index_row){kind_of(event), rank, 0, UNKNOWN, LATE_FILE,
                                                    .offset = block_key(event)});
        if ((*packet)->content_case == SYSPROF__PACKET__CONTENT_WARNING &&
            (!set->warnings.count || VEC_LAST(set->warnings) != &overflow)) {
            overflow.kind = SYSPROF__WARNING__KIND__LOSS;
            overflow.text = "a rank had more regions and marks after MPI_Finalize than it had room "
                            "for, and the rest are left out";
            VEC_PUSH(set->warnings, &overflow);
        }
    }
    map_free(&known);
}

void late_reader_open(struct set_reader *set, const char *directory)
{
    if (!file_exists(directory, SET_LATE_DIRECTORY) ||
        !(set->late = memory_zeroed(1, sizeof *set->late)))
        return;
    text_format(set->late->directory, PATH_MAX, "%s", directory);
    set->late->rank = UNKNOWN;
    for (uint32_t rank = 0; rank < set->ranks.count; rank++)
        add_to_index(set, rank);
}

static int64_t add_text(struct late_reader *late, char *text)
{
    return text && VEC_PUSH(late->texts, text) ? (int64_t)late->texts.count - 1 : UNKNOWN;
}

static void add_row(struct set_reader *set, const Sysprof__LateEvent *event, int64_t ending_ns)
{
    struct late_reader *late = set->late;
    int64_t time_ns = ending_ns + (int64_t)event->begin_ns;
    if (kind_of(event) == BLOCK_REGIONS) {
        struct region_row row;
        memset(&row, UNKNOWN, sizeof row);
        row.begin_ns = time_ns;
        if (event->has_end_ns && event->end_ns >= event->begin_ns)
            row.duration_ns = (int64_t)(event->end_ns - event->begin_ns);
        row.thread = event->thread;
        row.category = add_text(late, event->category);
        row.name = add_text(late, event->name);
        bytes_put(&set->rows, &row, sizeof row);
    } else if (kind_of(event) == BLOCK_MARKS) {
        struct mark_row row = {
            time_ns, (int64_t)event->value, event->thread, .value_kind = event->value_kind,
            .event_type = event->has_event_type ? (int64_t)event->event_type : UNKNOWN};
        row.name = add_text(late, event->name);
        row.label = add_text(late, event->label);
        bytes_put(&set->rows, &row, sizeof row);
    } else {
        struct sample_row row = {.time_ns = time_ns};
        memcpy(&row.value, &event->value, sizeof row.value);
        late->metric.name = event->name;
        if (isfinite(row.value))
            bytes_put(&set->rows, &row, sizeof row);
    }
}

bool late_reader_read(struct set_reader *set, const struct index_row *entry,
                      struct set_block *block)
{
    struct late_reader *late = set->late;
    load(set, (uint32_t)entry->rank);
    set->rows.count = late->texts.count = 0;
    sysprof__metric__init(&late->metric);
    VEC_EACH (packet, late->packets)
        if (is_event(*packet) && block_key((*packet)->late_event) == entry->offset)
            add_row(set, (*packet)->late_event, set->ranks.items[entry->rank]->ending_ns);
    late->metric.unit = "";
    late->metric.description = OWN_COUNTER_DESCRIPTION;
    sysprof__block__init(&late->head);
    late->head.rank = (uint32_t)entry->rank;
    late->head.metric = late->metric.name ? &late->metric : NULL;
    late->head.texts = late->texts.items;
    late->head.n_texts = late->texts.count;
    *block = (struct set_block){&late->head, set->rows.items,
                                set->rows.count / columns_row_size(entry->kind)};
    return block->count && !memory_ran_out();
}

void late_reader_end_regions(struct set_reader *set, uint32_t rank, struct region_row *rows,
                             size_t count)
{
    for (struct region_row *row = rows; set->late && row < rows + count; row++) {
        if (row->slot == UNKNOWN)
            continue;
        load(set, rank);
        VEC_EACH (packet, set->late->packets) {
            const Sysprof__LateEvent *event = (*packet)->late_event;
            if (is_event(*packet) && event && event->kind == SYSPROF__LATE_EVENT__KIND__END &&
                event->thread == row->thread && event->slot == row->slot)
                row->duration_ns = MAX(0, set->ranks.items[rank]->ending_ns +
                                              (int64_t)event->end_ns - row->begin_ns);
        }
    }
}

void late_reader_close(struct set_reader *set)
{
    if (!set->late)
        return;
    unload(set->late, 0);
    VEC_FREE(set->late->packets);
    VEC_FREE(set->late->texts);
    memory_free(set->late);
}
