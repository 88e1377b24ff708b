/* Finds for whom each rank waited in each collective. */
#include "merger/clocks.h"

struct meeting {
    VEC(struct arrival) arrivals;
    VEC(struct sort_item) items;
    VEC(uint64_t) keys;
    const struct sort_item *by_time; /* NULL until it is needed */
    const struct arrival *last, *source, *last_to_wait;
};

static bool came_later(const struct arrival *ours, const struct arrival *theirs)
{
    return ours->begin_ns != theirs->begin_ns ? ours->begin_ns > theirs->begin_ns
                                              : ours->rank > theirs->rank;
}

enum { TIME_KEY_WORDS = 2, TIME_KEY_STRIDE };

static void sort_by_time(struct meeting *meeting)
{
    size_t count = meeting->arrivals.count;
    if (!VEC_RESERVE(meeting->items, 2 * count) ||
        !VEC_RESERVE(meeting->keys, TIME_KEY_STRIDE * count))
        return;
    for (size_t i = 0; i < count; i++) {
        uint64_t *key = meeting->keys.items + i * TIME_KEY_STRIDE;
        key[0] = (uint64_t)meeting->arrivals.items[i].begin_ns;
        key[1] = meeting->arrivals.items[i].rank;
        key[TIME_KEY_WORDS] = i;
        meeting->items.items[i].record = key;
    }
    meeting->by_time =
        radix_sort(meeting->items.items, meeting->items.items + count, count, TIME_KEY_WORDS);
}

/* A rank cannot have waited for one that came after it had left. */
static const struct arrival *last_before(struct meeting *meeting, int64_t end_ns)
{
    if (meeting->last->begin_ns > end_ns && !meeting->by_time)
        sort_by_time(meeting);
    if (meeting->last->begin_ns <= end_ns || !meeting->by_time)
        return meeting->last;
    size_t low = 0, high = meeting->arrivals.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if ((int64_t)meeting->by_time[middle].record[0] <= end_ns)
            low = middle;
        else
            high = middle;
    }
    return &meeting->arrivals.items[meeting->by_time[low].record[TIME_KEY_WORDS]];
}

/* The root's data may pass through others, and a nonblocking one may move only while it is awaited.
 */
static struct lateness find_lateness(struct meeting *meeting, const struct arrival *arrival)
{
    enum { QUICK_NS = 20000 };
    const struct arrival *late = meeting->source, *waiter = meeting->last_to_wait;
    int64_t end_ns = arrival->end_ns;
    /* It may have waited for one whose arrival was not recorded. */
    bool has_all = meeting->arrivals.count >= arrival->members;
    if (!late || late->begin_ns <= arrival->begin_ns)
        late = has_all ? last_before(meeting, end_ns) : NULL;
    else if (has_all && end_ns - late->begin_ns > QUICK_NS &&
             was_released_by(late->begin_ns, last_before(meeting, end_ns)->begin_ns, end_ns))
        late = last_before(meeting, end_ns);
    if (!late)
        return (struct lateness){0};
    if (waiter != arrival && was_held_until_awaited(arrival->wait_begin_ns, late->begin_ns,
                                                    waiter->wait_begin_ns, end_ns))
        return (struct lateness){waiter->wait_begin_ns - arrival->wait_begin_ns, waiter->rank,
                                 waiter->wait_site_key};
    return (struct lateness){MIN(late->begin_ns, end_ns) - arrival->wait_begin_ns, late->rank,
                             late->site_key};
}

static void note_wait(struct merge *merge, struct meeting *meeting, const struct arrival *arrival)
{
    struct call_ref call = {arrival->thread, arrival->id};
    struct lateness lateness = find_lateness(meeting, arrival);
    if (!lateness_is_real(lateness, arrival->rank, call))
        return;
    struct patch *patch =
        shuffle_place(&merge->draft.patches, merge_worker_of(merge, arrival->rank), sizeof *patch);
    if (patch) {
        patch_address(patch, arrival->rank, call, PATCH_LATE_ARRIVAL);
        patch->lateness = lateness;
    }
}

static bool left_sooner(const struct arrival *ours, const struct arrival *theirs)
{
    return !theirs || ours->end_ns < theirs->end_ns ||
           (ours->end_ns == theirs->end_ns && ours->rank < theirs->rank);
}

/* Nobody left before the last had come, and everybody came before the first had left. */
static void bound_by_all(struct clock_bounds *bounds, const struct meeting *meeting)
{
    const struct arrival *last = meeting->last, *first_out = NULL;
    VEC_EACH (arrival, meeting->arrivals) {
        if (arrival->role != ROLE_HOLDS_ALL)
            return;
        if (arrival->end_ns != UNKNOWN && left_sooner(arrival, first_out))
            first_out = arrival;
    }
    VEC_EACH (arrival, meeting->arrivals) {
        if (arrival->end_ns != UNKNOWN)
            clock_bounds_add(bounds, last->clock, last->begin_ns, arrival->clock, arrival->end_ns);
        if (first_out)
            clock_bounds_add(bounds, arrival->clock, arrival->begin_ns, first_out->clock,
                             first_out->end_ns);
    }
}

static void bound_by_root(struct clock_bounds *bounds, const struct meeting *meeting,
                          const struct arrival *root)
{
    VEC_EACH (arrival, meeting->arrivals) {
        if (arrival->role == ROLE_AWAITS_ROOT && arrival->end_ns != UNKNOWN)
            clock_bounds_add(bounds, root->clock, root->begin_ns, arrival->clock, arrival->end_ns);
        if (arrival->role == ROLE_FEEDS_ROOT && root->end_ns != UNKNOWN)
            clock_bounds_add(bounds, arrival->clock, arrival->begin_ns, root->clock, root->end_ns);
    }
}

static void bound_clocks(struct clock_bounds *bounds, const struct meeting *meeting)
{
    const struct arrival *root = NULL;
    size_t roots = 0;
    VEC_EACH (arrival, meeting->arrivals) {
        roots += arrival->role == ROLE_ROOT;
        root = arrival->role == ROLE_ROOT ? arrival : root;
    }
    if (roots == 1)
        bound_by_root(bounds, meeting, root);
    else
        bound_by_all(bounds, meeting);
}

static void compare_meeting(struct merge *merge, struct meeting *meeting)
{
    meeting->by_time = NULL;
    meeting->source = NULL;
    meeting->last = meeting->last_to_wait = meeting->arrivals.items;
    VEC_EACH (arrival, meeting->arrivals) {
        if (came_later(arrival, meeting->last))
            meeting->last = arrival;
        int order = COMPARE(arrival->wait_begin_ns, meeting->last_to_wait->wait_begin_ns);
        if (order ? order > 0 : arrival->rank > meeting->last_to_wait->rank)
            meeting->last_to_wait = arrival;
        if ((uint32_t)arrival->source == arrival->rank &&
            (!meeting->source || came_later(arrival, meeting->source)))
            meeting->source = arrival;
    }
    VEC_EACH (arrival, meeting->arrivals)
        if (arrival->wait_begin_ns != UNKNOWN)
            note_wait(merge, meeting, arrival);
    if (merge->draft.bounds.cells)
        bound_clocks(&merge->draft.bounds, meeting);
    meeting->arrivals.count = 0;
}

void compare_arrivals(struct merge *merge)
{
    struct sorter *arrivals = &merge->draft.arrivals.arrived;
    struct meeting meeting = {0};
    clocks_start_bounds(merge);
    shuffle_deliver(&merge->draft.arrivals);
    merge_begin_activity(merge, "comparing collectives", arrivals->total);
    for (const struct arrival *next; (next = sorter_first(arrivals)) && merge_goes_on(merge);
         sorter_drop(arrivals), merge->work_done++) {
        const struct arrival *first = meeting.arrivals.items;
        if (meeting.arrivals.count &&
            (next->sequence != first->sequence || next->number != first->number))
            compare_meeting(merge, &meeting);
        VEC_PUSH(meeting.arrivals, *next);
    }
    compare_meeting(merge, &meeting);
    VEC_FREE(meeting.arrivals);
    VEC_FREE(meeting.items);
    VEC_FREE(meeting.keys);
    shuffle_free(&merge->draft.arrivals);
    shuffle_deliver(&merge->draft.patches);
}
