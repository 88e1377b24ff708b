#include "analysis/delays.h"

#include "base/clock.h"
#include "base/macros.h"

/* Ranks always arrive a little apart. A finding needs this share of all ranks' time, and more than
 * a scheduler's time slice or two. */
#define MIN_SHARE 0.05
#define MIN_LOST_NS (20.0 * NS_PER_MS)

void delays_add(struct delays *delays, const struct call_row *call, int64_t wait_ns)
{
    struct delay delay = {call->flags & CALL_LATE_ARRIVAL ? FINDING_COLLECTIVE
                                                          : FINDING_LATE_SENDER,
                          (uint32_t)call->late_site, (uint32_t)call->late_rank, 0, 0};
    uint64_t key = ((uint64_t)delay.site << 32 | delay.rank << 2) + delay.kind;
    uint64_t position = map_get(&delays->positions, key);
    if (!position && VEC_PUSH(delays->list, delay))
        map_put(&delays->positions, key, position = delays->list.count);
    if (position) {
        delays->list.items[position - 1].lost_ns += (double)wait_ns;
        delays->list.items[position - 1].waits++;
    }
}

static bool is_same_place(const struct delay *left, const struct delay *right)
{
    return left->site == right->site && left->kind == right->kind;
}

static int compare_delays(const void *left, const void *right)
{
    const struct delay *ours = left, *theirs = right;
    if (!is_same_place(ours, theirs))
        return ours->site != theirs->site ? COMPARE(ours->site, theirs->site)
                                          : COMPARE(ours->kind, theirs->kind);
    return ours->lost_ns != theirs->lost_ns ? COMPARE(theirs->lost_ns, ours->lost_ns)
                                            : COMPARE(ours->rank, theirs->rank);
}

static struct finding finding_at(const struct summary *summary, const struct delay *worst,
                                 const struct delay *end)
{
    struct finding finding = {.kind = worst->kind, .site = summary->set->sites.items[worst->site]};
    for (const struct delay *delay = worst; delay < end; delay++) {
        VEC_PUSH(finding.culprits, delay->rank);
        finding.lost_ns += delay->lost_ns;
        finding.waits += delay->waits;
    }
    VEC_SORT(finding.culprits, compare_ranks);
    return finding;
}

/* Ranks share a finding if they were late at one place, and cost at least half as much as the
 * worst. */
void delays_conclude(struct delays *delays, struct summary *summary)
{
    size_t ranks = summary->set->ranks.count;
    double needed_ns =
        MAX(MIN_SHARE * (double)summary_runtime_ns(summary) * (double)ranks, MIN_LOST_NS);
    VEC_SORT(delays->list, compare_delays);
    for (size_t first = 0, end = 0; first < delays->list.count; first = end) {
        const struct delay *list = delays->list.items;
        while (end < delays->list.count && is_same_place(&list[first], &list[end]) &&
               list[end].lost_ns >= list[first].lost_ns / 2)
            end++;
        struct finding finding = finding_at(summary, list + first, list + end);
        if (finding.lost_ns < needed_ns || !VEC_PUSH(summary->findings, finding))
            VEC_FREE(finding.culprits);
    }
    VEC_FREE(delays->list);
    map_free(&delays->positions);
}
