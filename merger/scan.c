/* Reads each rank, and writes all of it that does not depend on other ranks. */
#include "merger/scan.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

enum { GROUP_BLOCK_BYTES = 256 << 10 };

typedef VEC(int32_t) number_vec;

static number_vec runs_of(const struct spool_group *group)
{
    number_vec numbers = {0};
    VEC_EACH (run, group->runs) {
        VEC_PUSH(numbers, run->first);
        VEC_PUSH(numbers, run->stride);
        VEC_PUSH(numbers, (int32_t)run->count);
    }
    return numbers;
}

static Sysprof__Group describe_group(const struct rank_input *input, size_t place)
{
    const struct spool_definitions *definitions = &input->definitions;
    const struct spool_object *object = &definitions->objects.items[place];
    const struct spool_object *members = &definitions->objects.items[object->members_index];
    number_vec local = runs_of(&members->local), remote = runs_of(&members->remote);
    Sysprof__Group group = SYSPROF__GROUP__INIT;
    PROTO_SET(group, is_window, object->kind == OBJECT_WINDOW);
    PROTO_SET(group, number, (uint64_t)input->entry->objects[place].number);
    long parent = spool_definitions_find(definitions, SPOOL_OBJECT, object->parent);
    if (parent >= 0 && input->entry->objects[parent].number != UNKNOWN)
        PROTO_SET(group, parent, (uint64_t)input->entry->objects[parent].number);
    group.name = input->entry->objects[place].name;
    if (!group.name && object->origin <= ORIGIN_SELF)
        group.name = object->origin == ORIGIN_WORLD ? "MPI_COMM_WORLD" : "MPI_COMM_SELF";
    group.members = local.items;
    group.n_members = local.count;
    group.remote_members = remote.items;
    group.n_remote_members = remote.count;
    return group;
}

/* Writes one block's worth, from `place` on. Returns where to go on. */
static size_t write_groups(struct merge *merge, const struct rank_input *input, size_t place)
{
    VEC(Sysprof__Group) groups = {0};
    VEC(Sysprof__Group *) pointers = {0};
    for (size_t size = 0; place < input->definitions.objects.count && size < GROUP_BLOCK_BYTES;
         place++) {
        if (!input->entry->objects[place].is_described_here ||
            !VEC_RESERVE(groups, groups.count + 1))
            continue;
        groups.items[groups.count++] = describe_group(input, place);
        size += sysprof__group__get_packed_size(&VEC_LAST(groups));
    }
    VEC_EACH (group, groups)
        VEC_PUSH(pointers, group);
    if (pointers.count)
        block_store_add_groups(&merge->blocks, input->rank, pointers.items, pointers.count);
    VEC_EACH (group, groups) {
        memory_free(group->members);
        memory_free(group->remote_members);
    }
    VEC_FREE(groups);
    VEC_FREE(pointers);
    return place;
}

static void add_gap(struct block_writer *writer, int64_t begin_ns, int64_t end_ns,
                    const char *reason)
{
    struct gap_row row = {begin_ns, end_ns == UNKNOWN ? UNKNOWN : MAX(0, end_ns - begin_ns),
                          block_writer_text(writer, reason)};
    block_writer_add(writer, &row, begin_ns, span_end(begin_ns, row.duration_ns));
}

static int64_t time_or_unknown(const struct rank_input *input, uint64_t ticks)
{
    return ticks ? rank_time(input, ticks) : UNKNOWN;
}

/* The stretch after the last record that we have, if the rank went on. */
static void add_last_gap(struct merge *merge, const struct rank_input *input,
                         struct block_writer *writer, int64_t last_call_ns)
{
    const struct spool_reader *reader = &input->reader;
    const struct spool_status *status = &reader->header.status;
    int64_t end_ns = time_or_unknown(input, status->ending_ticks);
    char reason[256];
    if (status->loss_errno) {
        text_format(reason, sizeof reason, "recording stopped: %s", strerror(status->loss_errno));
        add_gap(writer, last_call_ns, end_ns, reason);
        merge_warn(merge, WARN_LOSS, "rank %u: %s", input->rank, reason);
    } else if (reader->is_cut_short) {
        add_gap(writer, last_call_ns, end_ns, "damaged");
    } else if (!status->final_length && !reader->found_buffers) {
        int64_t flushed_ns = rank_time(input, input->definitions.last_anchor.monotonic_ns);
        add_gap(writer, MAX(flushed_ns, last_call_ns), UNKNOWN, "not flushed");
        merge_warn(merge, WARN_LOSS,
                   "the buffers on %s are out of reach, so its ranks show only what they had "
                   "flushed",
                   input->definitions.host);
    }
}

static void write_gaps(struct merge *merge, const struct rank_input *input, const span_vec *losses,
                       int64_t last_call_ns)
{
    struct block_writer writer =
        block_writer_start(&merge->blocks, SET_EVENTS, BLOCK_GAPS, input->rank);
    static const char *const reasons[GAP_REASONS] = {
        [GAP_PAUSED] = "paused",
        [GAP_BEFORE_INIT] = "too many calls before MPI_Init",
        [GAP_CONTROL_FILE] = "the control file was absent",
        [GAP_GLOBAL_OPS] = "outside the global-ops windows",
        [GAP_TIME_WINDOW] = "outside the time windows",
        [GAP_REGIONS] = "outside the selected regions",
        [GAP_SIZE_LIMIT] = "the size limit was reached",
        [GAP_BUFFER_FULL] = "the buffer was full",
        [GAP_TOTALS_ONLY] = GAP_WITH_TOTALS,
        [GAP_DISK_LIMIT] = "the disk's limit was reached",
    };
    if (input->kept_from_ns) {
        int64_t begin_ns = rank_time(input, input->definitions.first_ticks);
        add_gap(&writer, begin_ns, input->kept_from_ns, "overwritten in the circular buffer");
    }
    VEC_EACH (gap, input->definitions.gaps) {
        uint64_t end_ticks =
            gap->end_ticks ? gap->end_ticks : input->reader.header.status.ending_ticks;
        int64_t end_ns = time_or_unknown(input, end_ticks);
        if (end_ns == UNKNOWN || end_ns >= input->kept_from_ns)
            add_gap(&writer, MAX(rank_time(input, gap->begin_ticks), input->kept_from_ns), end_ns,
                    reasons[gap->reason]);
        if (gap->reason == GAP_TOTALS_ONLY)
            merge_warn(merge, WARN_LOSS,
                       "the trace reached its share of the disk. From then on it keeps the exact "
                       "count, time and bytes of the calls that it records, but no single calls, "
                       "messages, regions or samples");
        else if (gap->reason == GAP_BEFORE_INIT || gap->reason >= GAP_SIZE_LIMIT)
            merge_warn(merge, WARN_LOSS, "some calls were not recorded: %s", reasons[gap->reason]);
    }
    VEC_EACH (loss, *losses)
        add_gap(&writer, rank_time(input, loss->begin_ticks),
                time_or_unknown(input, loss->end_ticks), "damaged");
    add_last_gap(merge, input, &writer, last_call_ns);
    block_writer_finish(&writer);
}

static int compare_threads(const void *left, const void *right)
{
    const struct stored_block *ours = left, *theirs = right;
    if ((ours->entry.kind == BLOCK_REGIONS) != (theirs->entry.kind == BLOCK_REGIONS))
        return ours->entry.kind == BLOCK_REGIONS ? 1 : -1;
    return ours->thread != theirs->thread ? COMPARE(ours->thread, theirs->thread)
                                          : COMPARE(ours->entry.offset, theirs->entry.offset);
}

static void write_threads(struct rank_input *input, span_vec *losses)
{
    struct draft *draft = &input->merge->draft;
    stored_block_vec *index = &input->merge->blocks.index;
    size_t first = index->count;
    draft->send_bundler.clock = input->entry->clock.number;
    struct burst_writer bursts = burst_writer_start(input);
    if (input->merge->job->settings.mode == MODE_DETAIL)
        scan_calls(input, losses);
    scan_totals(input, &bursts, losses);
    burst_writer_finish(&bursts);
    bundler_flush(&draft->send_bundler);
    bundler_flush(&draft->receive_bundler);
    if (index->count > first)
        qsort(index->items + first, index->count - first, sizeof *index->items, compare_threads);
}

static bool ends_with_its_rank(const struct rank_input *input)
{
    const struct spool_reader *reader = &input->reader;
    const struct spool_status *status = &reader->header.status;
    bool was_stopped =
        input->definitions.gaps.count && !VEC_LAST(input->definitions.gaps).end_ticks;
    return !was_stopped && !status->loss_errno && (status->final_length || reader->found_buffers);
}

static void scan_rank(struct rank_input *input)
{
    struct merge *merge = input->merge;
    struct rank_entry *entry = input->entry;
    span_vec losses = {0};
    for (size_t place = 0; place < input->definitions.objects.count;)
        place = write_groups(merge, input, place);
    write_threads(input, &losses);
    write_gaps(merge, input, &losses, entry->end_ns);
    scan_probes(input);
    scan_samples(input);
    scan_counter_totals(input);
    scan_kernel(input);
    merge->has_every_call &= !losses.count && !entry->is_running && ends_with_its_rank(input);
    VEC_FREE(losses);

    int64_t anchor_ns = rank_time(input, input->definitions.last_anchor.monotonic_ns);
    entry->end_ns =
        MAX(entry->end_ns, time_or_unknown(input, input->reader.header.status.heartbeat_ticks));
    int64_t ending_ns = time_or_unknown(input, input->reader.header.status.ending_ticks);
    entry->end_ns = MAX(entry->end_ns, MAX(anchor_ns, ending_ns));
    entry->ending_ns = ending_ns;
    if (entry->init_end_ns == UNKNOWN && input->definitions.run_begin_ticks)
        entry->init_end_ns = MAX(0, rank_time(input, input->definitions.run_begin_ticks));
    if (entry->ending != SPOOL_ENDED_FINALIZE)
        entry->finalize_begin_ns = UNKNOWN;
    else if (entry->finalize_begin_ns == UNKNOWN)
        entry->finalize_begin_ns = MAX(ending_ns, 0);
    VEC_EACH (note, input->definitions.notes)
        merge_warn(merge, note->means_loss ? WARN_LOSS : WARN_NOTE, "%s", note->text);
}

void scan_ranks(struct merge *merge)
{
    byte_vec damage = {0};
    bool none_is_present = true, none_has_started = true;
    merge->has_every_call = true;
    merge_begin_activity(
        merge, merge->curves.count ? "reading again, with better clocks" : "reading the calls",
        merge->spool_bytes);
    VEC_EACH (entry, merge->ranks) {
        struct rank_input input;
        if (!merge_checkpoint(merge))
            break;
        entry->end_ns = 0;
        entry->init_end_ns = entry->finalize_begin_ns = UNKNOWN;
        if (rank_input_open(&input, merge, entry))
            scan_rank(&input);
        bool is_damaged = failed(&input.reader.damage);
        if (is_damaged)
            bytes_put_text(&damage, input.reader.damage.text);
        merge->has_every_call &= entry->present && !is_damaged;
        none_is_present &= !entry->present;
        none_has_started &= !entry->present || (entry->init_end_ns == UNKNOWN && !is_damaged);
        rank_input_close(&input);
    }
    merge->has_every_call = team_all(&merge->team, merge->has_every_call);
    /* Inside MPI_Init, the ranks are still making their files. */
    bool is_starting =
        !team_all(&merge->team, none_is_present) && team_all(&merge->team, none_has_started);
    for (struct cursor in = cursor_over(damage.items, damage.count);
         !is_starting && cursor_has_more(&in);)
        merge_warn(merge, WARN_DAMAGE, "%s", cursor_text(&in));
    VEC_FREE(damage);
}
