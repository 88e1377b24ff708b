/* Finds for whom each rank waited in each collective. */
#include "merger/merge.h"

typedef VEC(struct arrival) arrival_vec;

/* A rank cannot have waited for one that came after it had left. */
static const struct arrival *last_before(const arrival_vec *meeting, int64_t end_ns)
{
    size_t low = 0, high = meeting->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if ((int64_t)meeting->items[middle].begin_ns <= end_ns)
            low = middle;
        else
            high = middle;
    }
    return &meeting->items[low];
}

static void compare_meeting(struct merge *merge, const arrival_vec *meeting)
{
    const struct arrival *source = NULL;
    VEC_EACH (arrival, *meeting)
        if (arrival->source >= 0 && (uint64_t)arrival->source == arrival->rank)
            source = arrival;
    VEC_EACH (arrival, *meeting) {
        if (arrival->wait_begin_ns == UNKNOWN)
            continue;
        const struct arrival *late = source && source->begin_ns > arrival->begin_ns
                                         ? source
                                         : last_before(meeting, arrival->end_ns);
        merge_add_wait(merge, (uint32_t)arrival->rank,
                       (struct call_ref){arrival->thread, arrival->id},
                       (struct patch){.kind = PATCH_LATE_ARRIVAL,
                                      .wait_ns = MIN((int64_t)late->begin_ns, arrival->end_ns) -
                                                 arrival->wait_begin_ns,
                                      .late_rank = (int64_t)late->rank,
                                      .late_site_key = late->site_key});
    }
}

void compare_arrivals(struct merge *merge)
{
    struct sorter *arrivals = &merge->arrivals.arrived;
    arrival_vec meeting = {0};
    shuffle_deliver(&merge->arrivals);
    for (const struct arrival *next; (next = sorter_first(arrivals)) && merge_goes_on(merge);
         sorter_drop(arrivals)) {
        if (meeting.count &&
            (next->sequence != meeting.items->sequence || next->number != meeting.items->number)) {
            compare_meeting(merge, &meeting);
            meeting.count = 0;
        }
        VEC_PUSH(meeting, *next);
    }
    compare_meeting(merge, &meeting);
    VEC_FREE(meeting);
    shuffle_free(&merge->arrivals);
    shuffle_deliver(&merge->patches);
}
