/* The first pass over the calls: it interleaves each rank's threads for the tracker, and collects
 * the call sites. */
#include "merger/sites.h"
#include "merger/tracker.h"

#include "base/memory.h"

struct thread_start {
    int64_t time_ns;
    uint32_t thread;
};

struct scan {
    struct tracker tracker;
    struct rank_input *input;
    heap_vec threads;
    bool order_is_lost;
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

static void free_timeline(struct timeline *timeline)
{
    timeline_close(timeline);
    free(timeline);
}

/* Frees the timeline once it has run out. */
static bool advance(struct scan *scan, struct timeline *timeline)
{
    const struct spool_call *last = timeline->call;
    bool was_waiting = last && (timeline->traits & TRAIT_COMPLETES) && !last->abandoned &&
                       (!last->returned || last->folded);
    bool has_more = timeline_advance(timeline);
    struct spool_calls *calls = &timeline->calls;
    calls->usages.count = calls->flushes.count = 0;
    scan->order_is_lost |= calls->after_loss;
    if (has_more)
        return true;
    if (was_waiting && !scan->order_is_lost && !rank_records_end_early(scan->input))
        VEC_EACH (handle, calls->awaited)
            tracker_mark_awaited(&scan->tracker, timeline->ref.thread, *handle);
    free_timeline(timeline);
    return false;
}

static void open_thread(struct scan *scan, uint32_t thread)
{
    struct timeline *timeline = memory_zeroed(1, sizeof *timeline);
    if (!timeline)
        return;
    timeline_open(timeline, scan->input, thread);
    if (advance(scan, timeline) && !heap_add(&scan->threads, timeline, comes_before))
        free_timeline(timeline);
}

static void scan_call(struct scan *scan, const struct timeline *timeline)
{
    struct rank_input *input = scan->input;
    if (timeline->ref.id != UNKNOWN)
        sites_claim(scan->tracker.merge, timeline);
    if ((timeline->traits & TRAIT_INITIALIZES) && input->init_end_ns == UNKNOWN)
        input->init_end_ns = timeline->end_ns;
    if (timeline->traits & TRAIT_FINALIZES)
        input->finalize_begin_ns = timeline->begin_ns;
    /* Pairing goes by order, so after a loss it could only guess. */
    if (!scan->order_is_lost)
        tracker_follow(&scan->tracker, timeline);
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
static void scan_rank(struct merge *merge, struct rank_input *input)
{
    struct scan scan = {.tracker = {.merge = merge, .input = input}, .input = input};
    VEC(struct thread_start) starts = {0};
    VEC_EACH (thread, input->threads)
        VEC_PUSH(starts, (struct thread_start){start_of(input, *thread), *thread});
    VEC_SORT(starts, compare_starts);

    for (size_t next = 0; (next < starts.count || scan.threads.count) && merge_goes_on(merge);) {
        struct timeline *first = scan.threads.count ? scan.threads.items[0] : NULL;
        if (!first || (next < starts.count && starts.items[next].time_ns <= moment_of(first))) {
            open_thread(&scan, starts.items[next++].thread);
            continue;
        }
        scan_call(&scan, first);
        if (advance(&scan, first))
            heap_sink_first(&scan.threads, comes_before);
        else
            heap_remove_first(&scan.threads, comes_before);
    }
    tracker_finish(&scan.tracker);
    if (scan.order_is_lost)
        merge_warn(merge, WARN_LOSS,
                   "rank %u's messages and collectives after the damage are not paired",
                   input->rank);
    VEC_EACH (timeline, scan.threads)
        free_timeline(*timeline);
    VEC_FREE(starts);
    VEC_FREE(scan.threads);
    spool_reader_release_file(&input->reader);
}

void scan_calls(struct merge *merge)
{
    VEC_EACH (input, merge->ranks)
        if (input->present)
            scan_rank(merge, input);
}
