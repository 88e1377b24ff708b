/* Writes each rank's blocks, and its entry in the manifest. */
#include "merger/write.h"

#include "base/text.h"
#include "merger/timeline.h"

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
    PROTO_SET(group, number, (uint64_t)input->objects[place].number);
    long parent = spool_definitions_find(definitions, SPOOL_OBJECT, object->parent);
    if (parent >= 0 && input->objects[parent].number != UNKNOWN)
        PROTO_SET(group, parent, (uint64_t)input->objects[parent].number);
    group.name = input->objects[place].name;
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
        if (!input->objects[place].is_described_here || !VEC_RESERVE(groups, groups.count + 1))
            continue;
        groups.items[groups.count++] = describe_group(input, place);
        size += sysprof__group__get_packed_size(&VEC_LAST(groups));
    }
    VEC_EACH (group, groups)
        VEC_PUSH(pointers, group);
    if (pointers.count)
        block_store_add_groups(&merge->blocks, input->rank, pointers.items, pointers.count);
    VEC_EACH (group, groups) {
        free(group->members);
        free(group->remote_members);
    }
    VEC_FREE(groups);
    VEC_FREE(pointers);
    return place;
}

static void write_messages(struct merge *merge, uint32_t rank)
{
    struct block_writer writer =
        block_writer_start(&merge->blocks, SET_EVENTS, BLOCK_MESSAGES, rank);
    const struct sorted_message *message;
    for (;
         (message = sorter_first(&merge->messages)) && message->to == rank && merge_goes_on(merge);
         sorter_drop(&merge->messages)) {
        const struct message_row *row = &message->row;
        bool is_whole = row->send_ns != UNKNOWN && row->recv_ns != UNKNOWN;
        block_writer_add(&writer, row, is_whole ? MIN(row->send_ns, row->recv_ns) : 0,
                         is_whole ? MAX(row->send_ns, row->recv_ns) : UNKNOWN);
    }
    block_writer_finish(&writer);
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
    VEC_EACH (gap, input->definitions.gaps) {
        uint64_t end_ticks =
            gap->end_ticks ? gap->end_ticks : input->reader.header.status.ending_ticks;
        add_gap(&writer, rank_time(input, gap->begin_ticks), time_or_unknown(input, end_ticks),
                gap->reason == GAP_PAUSED ? "paused" : "too many calls before MPI_Init");
        if (gap->reason != GAP_PAUSED)
            merge_warn(merge, WARN_LOSS, "some calls before MPI_Init were not recorded");
    }
    VEC_EACH (loss, *losses)
        add_gap(&writer, rank_time(input, loss->begin_ticks),
                time_or_unknown(input, loss->end_ticks), "damaged");
    add_last_gap(merge, input, &writer, last_call_ns);
    block_writer_finish(&writer);
}

static Sysprof__Rank__Ending ending_of(const struct rank_input *input)
{
    const struct spool_status *status = &input->reader.header.status;
    _Static_assert((int)SPOOL_ENDED_SIGNAL == (int)SYSPROF__RANK__ENDING__SIGNAL,
                   "the same values");
    if (rank_is_running(input))
        return SYSPROF__RANK__ENDING__RUNNING;
    return status->ending ? (Sysprof__Rank__Ending)status->ending : SYSPROF__RANK__ENDING__KILLED;
}

static Sysprof__Clock describe_clock(const struct rank_clock *clock)
{
    Sysprof__Clock record = SYSPROF__CLOCK__INIT;
    uint64_t offset_ns = (uint64_t)clock->to_job.y0 - (uint64_t)clock->to_job.x0;
    PROTO_SET(record, method, (Sysprof__Clock__Method)clock->method);
    PROTO_SET(record, uses_cycles, clock->uses_cycles);
    PROTO_SET(record, offset_ns, (int64_t)(offset_ns - (uint64_t)clock->origin_ns));
    if (clock->method == CLOCK_PROBED) {
        PROTO_SET(record, drift, clock->to_job.slope - 1);
        PROTO_SET(record, reference_ns, clock->to_job.x0);
        PROTO_SET(record, error_ns, (uint64_t)clock->error_ns);
    }
    return record;
}

static void describe_rank(struct merge *merge, const struct rank_input *input)
{
    const struct spool_header *header = &input->reader.header;
    Sysprof__Rank record = SYSPROF__RANK__INIT;
    Sysprof__Clock clock = describe_clock(&input->clock);
    if (input->present) {
        PROTO_SET(record, ending, ending_of(input));
        PROTO_SET(record, ending_code, header->status.ending_code);
        PROTO_SET(record, node, input->node);
        PROTO_SET(record, pid, header->pid);
        PROTO_SET(record, end_ns, input->end_ns);
        PROTO_SET(record, any_thread_may_call, input->definitions.any_thread_may_call);
        record.program = input->definitions.program;
        record.clock = &clock;
    }
    if (input->init_end_ns != UNKNOWN)
        PROTO_SET(record, init_end_ns, input->init_end_ns);
    if (header->status.ending == SPOOL_ENDED_FINALIZE && input->present)
        PROTO_SET(record, finalize_begin_ns,
                  input->finalize_begin_ns == UNKNOWN
                      ? rank_time(input, header->status.ending_ticks)
                      : input->finalize_begin_ns);
    packet_put(&merge->rank_packets, &record);
}

static void write_recorded(struct merge *merge, struct rank_input *input)
{
    span_vec losses = {0};
    for (size_t place = 0; place < input->definitions.objects.count;)
        place = write_groups(merge, input, place);
    VEC_EACH (thread, input->threads)
        write_thread(merge, input, *thread, &losses);
    write_gaps(merge, input, &losses, input->end_ns);
    write_samples(merge, input);
    VEC_FREE(losses);

    input->end_ns =
        MAX(input->end_ns, rank_time(input, input->definitions.last_anchor.monotonic_ns));
    input->end_ns =
        MAX(input->end_ns, time_or_unknown(input, input->reader.header.status.ending_ticks));
    VEC_EACH (note, input->definitions.notes)
        merge_warn(merge, note->means_loss ? WARN_LOSS : WARN_NOTE, "%s", note->text);
    spool_reader_release_file(&input->reader);
}

/* Whether the job stopped, or still is, inside MPI_Init, where the ranks make their files. */
static bool is_starting(struct merge *merge)
{
    bool none_is_present = true, none_has_started = true;
    VEC_EACH (input, merge->ranks) {
        none_is_present &= !input->present;
        none_has_started &=
            !input->present || (input->init_end_ns == UNKNOWN && !failed(&input->reader.damage));
    }
    return !team_all(&merge->team, none_is_present) && team_all(&merge->team, none_has_started);
}

void write_ranks(struct merge *merge)
{
    bool may_lack_files = is_starting(merge);
    VEC_EACH (input, merge->ranks) {
        if (input->present)
            write_recorded(merge, input);
        write_messages(merge, input->rank);
        describe_rank(merge, input);
        if (failed(&input->reader.damage) && !may_lack_files)
            merge_warn(merge, WARN_DAMAGE, "%s", input->reader.damage.text);
    }
    if (merge->blocks.error)
        fail(&merge->team.failure, "cannot write to %s: %s", merge->request->output_directory,
             strerror(merge->blocks.error));
}
