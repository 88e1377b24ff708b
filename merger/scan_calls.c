/* Interleaves a rank's threads for the tracker, and drafts their blocks. */
#include "merger/call_writer.h"
#include "merger/scan.h"
#include "merger/tracker.h"

#include "base/memory.h"

struct thread_start {
    int64_t time_ns;
    uint32_t thread;
};

struct open_thread {
    struct timeline timeline;
    struct call_writer writer;
};

struct scan {
    struct tracker tracker;
    struct rank_input *input;
    span_vec *losses;
    heap_vec threads;
    bool order_is_lost, digest_is_flawed;
};

/* A handle is free for reuse at some moment within the call that ends it, and is given out at
 * some moment within the call that makes it. */
static int64_t moment_of(const struct timeline *timeline)
{
    bool makes_handle = timeline->call->has_request || (timeline->traits & TRAIT_PROBES);
    return makes_handle ? MAX(timeline->begin_ns, timeline->end_ns) : timeline->begin_ns;
}

static bool comes_before(const void *left, const void *right)
{
    const struct timeline *ours = left, *theirs = right;
    return moment_of(ours) != moment_of(theirs) ? moment_of(ours) < moment_of(theirs)
                                                : ours->ref.thread < theirs->ref.thread;
}

static void close_thread(struct scan *scan, struct open_thread *thread)
{
    struct timeline *timeline = &thread->timeline;
    struct rank_entry *entry = scan->input->entry;
    entry->end_ns = MAX(entry->end_ns, timeline->floor_ns);
    scan->input->merge->draft.call_count += (uint64_t)timeline->next_id;
    VEC_EACH (loss, timeline->calls.losses)
        VEC_PUSH(*scan->losses, *loss);
    if (timeline->next_id && scan->input->total_streams.count)
        map_put(&scan->input->call_counts, (uint64_t)timeline->ref.thread,
                (uint64_t)timeline->next_id);
    call_writer_finish(&thread->writer, timeline);
    timeline_close(timeline);
    memory_free(thread);
}

/* False once the thread has run out. */
ALWAYS_INLINE bool advance(struct scan *scan, struct timeline *timeline)
{
    const struct spool_call *last = timeline->call;
    bool was_waiting = last && (timeline->traits & TRAIT_COMPLETES) && !last->abandoned &&
                       (!last->returned || last->folded);
    bool has_more = timeline_advance(timeline);
    scan->order_is_lost |= timeline->calls.after_loss;
    if (!has_more && was_waiting && !scan->order_is_lost && !rank_records_end_early(scan->input))
        VEC_EACH (handle, timeline->calls.awaited)
            tracker_mark_awaited(&scan->tracker, timeline->ref.thread, *handle);
    return has_more;
}

static void open_thread(struct scan *scan, uint32_t number)
{
    struct open_thread *thread = memory_zeroed(1, sizeof *thread);
    if (!thread)
        return;
    timeline_open(&thread->timeline, scan->input, SPOOL_FIRST_THREAD_STREAM + number);
    struct digest digest = {0};
    if (read_digest(&thread->timeline.calls, &digest))
        digest_restore_requests(&digest, &thread->timeline.calls);
    digest_free(&digest);
    call_writer_start(&thread->writer, scan->input, number);
    if (!advance(scan, &thread->timeline) || !heap_add(&scan->threads, thread, comes_before))
        close_thread(scan, thread);
}

static void take_summary(struct scan *scan, struct timeline *timeline)
{
    struct spool_calls *calls = &timeline->calls;
    struct digest summary = {0};
    if (!digest_decode(&summary, calls->summary)) {
        spool_reader_note_damage(&scan->input->reader, "malformed", calls->pieces.stream->id);
        scan->order_is_lost = true;
    }
    if (!scan->order_is_lost) {
        tracker_take_summary(&scan->tracker, timeline, &summary);
        timeline->call = NULL; /* the next step may move it */
        digest_restore_requests(&summary, calls);
    }
    digest_free(&summary);
}

static void scan_call(struct scan *scan, struct open_thread *thread)
{
    struct timeline *timeline = &thread->timeline;
    struct rank_entry *entry = scan->input->entry;
    if ((timeline->traits & TRAIT_INITIALIZES) && entry->init_end_ns == UNKNOWN)
        entry->init_end_ns = timeline->end_ns;
    if (timeline->traits & TRAIT_FINALIZES)
        entry->finalize_begin_ns = timeline->begin_ns;
    call_writer_add(&thread->writer, timeline);
    /* Pairing goes by order, so after a loss it could only guess. */
    if (UNLIKELY(timeline->call->is_summary))
        take_summary(scan, timeline);
    else if (!scan->order_is_lost)
        tracker_follow(&scan->tracker, timeline);

    if (advance(scan, timeline)) {
        heap_sink_first(&scan->threads, comes_before);
    } else {
        heap_remove_first(&scan->threads, comes_before);
        close_thread(scan, thread);
    }
}

/* Threads' rings start at different times. Only the stretch that all of them have is shown, since
 * what is left of one may fall between the overwritten calls of another. */
static void take_in_digest(struct scan *scan, uint32_t thread)
{
    struct rank_input *input = scan->input;
    if (!spool_reader_stream(&input->reader, SPOOL_FIRST_THREAD_STREAM + thread)->start)
        return;
    struct spool_calls *calls = memory_zeroed(1, sizeof *calls);
    struct digest digest = {0};
    if (!calls)
        return;
    spool_calls_open(calls, &input->reader, &input->definitions,
                     SPOOL_FIRST_THREAD_STREAM + thread);
    scan->order_is_lost |= !read_digest(calls, &digest);
    scan->digest_is_flawed |= digest.state.flaws & DIGEST_ORDER_IS_LOST;
    input->kept_from_ns = MAX(input->kept_from_ns, rank_time(input, calls->ticks));
    note_digest_times(input, &digest);
    VEC_EACH (tally, digest.tallies)
        tracker_add_tally(&scan->tracker, tally);
    digest_free(&digest);
    spool_calls_close(calls);
    memory_free(calls);
}

static int compare_starts(const void *left, const void *right)
{
    const struct thread_start *ours = left, *theirs = right;
    int order = COMPARE(ours->time_ns, theirs->time_ns);
    return order ? order : COMPARE(ours->thread, theirs->thread);
}

static int64_t start_of(const struct rank_input *input, uint32_t thread)
{
    long index = spool_definitions_find(&input->definitions, SPOOL_THREAD, thread);
    return index < 0 ? 0 : rank_time(input, input->definitions.threads.items[index].first_ticks);
}

/* A thread is opened only when its time comes, since a rank may have had thousands. */
void scan_calls(struct rank_input *input, span_vec *losses)
{
    struct merge *merge = input->merge;
    struct scan scan = {.tracker = {.input = input}, .input = input, .losses = losses};
    uint64_t done_before = merge->work_done;
    VEC(struct thread_start) starts = {0};
    VEC_EACH (thread, input->threads)
        VEC_PUSH(starts, (struct thread_start){start_of(input, *thread), *thread});
    VEC_SORT(starts, compare_starts);
    VEC_EACH (thread, input->threads)
        take_in_digest(&scan, *thread);
    scan.order_is_lost |= scan.digest_is_flawed;

    for (size_t next = 0; (next < starts.count || scan.threads.count) && merge_goes_on(merge);) {
        struct open_thread *first = scan.threads.count ? scan.threads.items[0] : NULL;
        if (first &&
            (next == starts.count || starts.items[next].time_ns > moment_of(&first->timeline)))
            scan_call(&scan, first);
        else if (starts.items)
            open_thread(&scan, starts.items[next++].thread);
        merge->work_done = done_before + input->reader.bytes_read;
    }
    VEC_EACH (thread, scan.threads)
        close_thread(&scan, *thread);
    tracker_finish(&scan.tracker);
    if (scan.digest_is_flawed)
        merge_warn(merge, WARN_LOSS,
                   "some ranks' messages and collectives are not paired: their circular buffers "
                   "dropped calls "
                   "that could not be counted");
    else if (scan.order_is_lost)
        merge_warn(merge, WARN_LOSS,
                   "rank %u's messages and collectives after the damage are not paired",
                   input->rank);
    VEC_FREE(starts);
    VEC_FREE(scan.threads);
}
