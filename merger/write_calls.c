#include "merger/sites.h"
#include "merger/write.h"

#include <string.h>

static int64_t flags_of(const struct timeline *timeline)
{
    static const struct {
        uint32_t trait;
        enum call_flag flag;
    } from_traits[] = {
        {TRAIT_TOGETHER, CALL_TOGETHER},   {TRAIT_ANY, CALL_ANY},
        {TRAIT_POLLS, CALL_POLLS},         {TRAIT_INITIALIZES, CALL_INITIALIZES},
        {TRAIT_FINALIZES, CALL_FINALIZES},
    };
    const struct spool_call *call = timeline->call;
    int64_t flags = (call->failed ? CALL_FAILED : 0) | (call->depth ? CALL_NESTED : 0) |
                    (call->abandoned ? CALL_ABANDONED : 0) |
                    (call->interleaved ? CALL_INTERLEAVED : 0);
    for (size_t i = 0; i < COUNT_OF(from_traits); i++)
        flags |= timeline->traits & from_traits[i].trait ? from_traits[i].flag : 0;
    return flags;
}

static void set_envelope(struct call_row *row, const struct timeline *timeline)
{
    const struct spool_call *call = timeline->call;
    struct spool_envelope envelope = {call->signature.peer, call->signature.tag, call->bytes};
    if (call->has_received && !(timeline->traits & (TRAIT_SENDS | TRAIT_PEEKS)))
        envelope = call->received;
    int64_t peer = object_peer(timeline->input, call->signature.object, envelope.source);
    *(timeline->traits & TRAIT_ROOTED ? &row->root : &row->peer) = peer;
    row->tag = MAX(envelope.tag, UNKNOWN);
    /* A persistent request's bytes count each time that it is started. */
    if (!(timeline->traits & (TRAIT_PROBES | TRAIT_PERSISTENT)))
        row->bytes = envelope.bytes;
}

static void set_objects(struct call_row *row, const struct timeline *timeline,
                        struct block_writer *writer)
{
    const struct spool_object *object = timeline->call->signature.object;
    const struct spool_object *created = timeline->call->created;
    const struct spool_object *subject = created ? created : object;
    row->comm = object_number(timeline->input, object, OBJECT_COMMUNICATOR);
    row->window = object_number(timeline->input, subject, OBJECT_WINDOW);
    if (subject && subject->kind == OBJECT_FILE && subject->name)
        row->path = block_writer_text(writer, subject->name);
}

static struct call_row row_of(const struct merge *merge, const struct timeline *timeline,
                              struct block_writer *writer)
{
    const struct spool_call *call = timeline->call;
    struct call_row row;
    memset(&row, UNKNOWN, sizeof row);
    row.begin_ns = timeline->begin_ns;
    if (call->returned)
        row.duration_ns = timeline->end_ns - timeline->begin_ns;
    if (call->folded) {
        row.polls = (int64_t)(call->count & INT64_MAX);
        row.inside_ns = rank_time(timeline->input, call->begin_ticks + call->inside_ticks) -
                        rank_time(timeline->input, call->begin_ticks);
        row.inside_ns = MAX(0, MIN(row.inside_ns, row.duration_ns));
    }
    row.site = site_number(merge, timeline_site_key(timeline));
    row.flags = flags_of(timeline);
    set_envelope(&row, timeline);
    set_objects(&row, timeline, writer);
    return row;
}

static int64_t common(int64_t so_far, int64_t next, bool is_first)
{
    return is_first || so_far == next ? next : UNKNOWN;
}

/* MPI_Startall has a patch for each request. It shows what they have in common, and the bytes
 * that it sent or, if it only receives, got. */
static void apply_transfer(struct call_row *row, const struct patch *patch, int64_t *counted_kind)
{
    bool is_first = *counted_kind == UNKNOWN;
    if (is_first) {
        *counted_kind = (int64_t)patch->kind;
        row->bytes = UNKNOWN;
    }
    row->comm = common(row->comm, patch->comm, is_first);
    row->peer = common(row->peer, patch->peer, is_first);
    row->tag = common(row->tag, patch->tag, is_first);
    if ((int64_t)patch->kind == *counted_kind && patch->bytes >= 0)
        row->bytes = (int64_t)(((uint64_t)MAX(row->bytes, 0) + (uint64_t)patch->bytes) & INT64_MAX);
}

static void apply_wait(const struct merge *merge, struct call_row *row, const struct patch *patch)
{
    int64_t site = site_number(merge, patch->late_site_key);
    int order = COMPARE(patch->wait_ns, row->wait_ns);
    order = order ? order : COMPARE(row->late_rank, patch->late_rank);
    if (site != UNKNOWN && (order > 0 || (order == 0 && site < row->late_site))) {
        row->wait_ns = patch->wait_ns;
        row->late_rank = patch->late_rank;
        row->late_site = site;
        row->flags &= ~CALL_LATE_ARRIVAL;
        row->flags |= patch->kind == PATCH_LATE_ARRIVAL ? CALL_LATE_ARRIVAL : 0;
    }
}

static void apply_patches(struct merge *merge, const struct timeline *timeline,
                          struct call_row *row)
{
    struct sorter *patches = &merge->patches.arrived;
    uint64_t key = key_pair(timeline->input->rank, (uint32_t)timeline->ref.thread);
    uint64_t id = (uint64_t)timeline->ref.id;
    int64_t counted_kind = UNKNOWN;
    for (const struct patch *patch; (patch = sorter_first(patches)); sorter_drop(patches)) {
        if (patch->rank_and_thread > key || (patch->rank_and_thread == key && patch->id > id))
            return;
        if (patch->rank_and_thread != key || patch->id != id)
            continue;
        if (patch->kind == PATCH_NUMBERED)
            row->collective = patch->collective;
        else if (patch->kind >= PATCH_LATE_SENDER)
            apply_wait(merge, row, patch);
        else
            apply_transfer(row, patch, &counted_kind);
    }
}

struct thread_writers {
    struct block_writer calls, usage, flushes;
};

static void write_side_records(struct thread_writers *writers, struct timeline *timeline)
{
    _Static_assert(sizeof(struct usage_row) == sizeof(struct spool_usage), "the same fields");
    VEC_EACH (usage, timeline->calls.usages) {
        struct usage_row row;
        memcpy(&row, usage, sizeof row);
        row.time_ns = rank_time(timeline->input, usage->ticks);
        block_writer_add(&writers->usage, &row, row.time_ns, row.time_ns);
    }
    VEC_EACH (flush, timeline->calls.flushes) {
        int64_t begin_ns = rank_time(timeline->input, flush->begin_ticks);
        int64_t end_ns = MAX(begin_ns, rank_time(timeline->input, flush->end_ticks));
        block_writer_add(&writers->flushes, &(struct flush_row){begin_ns, end_ns - begin_ns},
                         begin_ns, end_ns);
    }
    timeline->calls.usages.count = timeline->calls.flushes.count = 0;
}

static struct block_writer start_writer(struct merge *merge, enum block_kind kind, uint32_t rank,
                                        uint32_t thread)
{
    struct block_writer writer = block_writer_start(&merge->blocks, SET_EVENTS, kind, rank);
    PROTO_SET(writer.block, thread, thread);
    return writer;
}

void write_thread(struct merge *merge, struct rank_input *input, uint32_t thread, span_vec *losses)
{
    struct thread_writers writers = {start_writer(merge, BLOCK_CALLS, input->rank, thread),
                                     start_writer(merge, BLOCK_USAGE, input->rank, thread),
                                     start_writer(merge, BLOCK_FLUSHES, input->rank, thread)};
    struct timeline timeline;
    timeline_open(&timeline, input, thread);
    while (merge_goes_on(merge) && timeline_advance(&timeline)) {
        write_side_records(&writers, &timeline);
        if (timeline.ref.id == UNKNOWN)
            continue;
        struct call_row row = row_of(merge, &timeline, &writers.calls);
        apply_patches(merge, &timeline, &row);
        if (row.site == UNKNOWN)
            fail(&merge->team.failure, "rank %u's spool changed during the merge", input->rank);
        block_writer_add(&writers.calls, &row, timeline.begin_ns, timeline.end_ns);
    }
    write_side_records(&writers, &timeline);
    input->end_ns = MAX(input->end_ns, timeline.floor_ns);
    VEC_EACH (loss, timeline.calls.losses)
        VEC_PUSH(*losses, *loss);
    timeline_close(&timeline);
    block_writer_finish(&writers.calls);
    block_writer_finish(&writers.usage);
    block_writer_finish(&writers.flushes);
}
