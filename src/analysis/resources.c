#include "analysis/resources.h"

#include "base/macros.h"
#include "base/text.h"

#include <string.h>

#define FULL_MEMORY 0.9
#define NOTABLE_WAIT_FOR_CORE 0.1

struct seat {
    uint32_t node, rank;
    const char *cores;
};

void resources_see_usage(struct core_waits *cores, struct summary *summary,
                         const struct set_block *block)
{
    const struct usage_row *rows = block->rows;
    struct rank_summary *rank = &summary->ranks[block->head->rank];
    int64_t end_ns = summary_end_of_work(summary, block->head->rank);
    if (cores->rank != block->head->rank || cores->thread != block->head->thread)
        *cores = (struct core_waits){.rank = block->head->rank, .thread = block->head->thread};
    for (const struct usage_row *row = rows; row < rows + block->count; row++) {
        int64_t since_ns = cores->reader.last.time_ns;
        int64_t counted_ns = MIN(row->time_ns, end_ns) - MAX(since_ns, summary->begin_ns);
        double preempted_ns = usage_step(&cores->reader, row).preempted_ns;
        if (counted_ns > 0)
            cores->preempted_ns +=
                preempted_ns * (double)counted_ns / (double)(row->time_ns - since_ns);
    }
    rank->off_core_ns = MAX(rank->off_core_ns, cores->preempted_ns);
}

static size_t count_cores(const char *list)
{
    size_t count = 0;
    for (char *end; *list >= '0' && *list <= '9'; list = end + (*end == ',')) {
        unsigned long first = strtoul(list, &end, 10);
        count += (*end == '-' ? strtoul(end + 1, &end, 10) - first : 0) + 1;
    }
    return count;
}

static int compare_seats(const void *left, const void *right)
{
    const struct seat *ours = left, *theirs = right;
    int order = COMPARE(ours->node, theirs->node);
    order = order ? order : strcmp(ours->cores, theirs->cores);
    return order ? order : COMPARE(ours->rank, theirs->rank);
}

/* A rank that waits in MPI loses nothing by lacking a core, so the busiest one's wait counts. */
static double wait_for_core(struct summary *summary, const struct seat *first,
                            const struct seat *end)
{
    double least_ns = (double)summary_runtime_ns(summary);
    for (const struct seat *seat = first; seat < end; seat++) {
        summary->ranks[seat->rank].is_crowded = true;
        least_ns = MIN(least_ns, summary->ranks[seat->rank].off_core_ns);
    }
    return least_ns;
}

/* A node with too many ranks was asked for. It is a finding if they are bound to too few cores. */
static void see_crowd(struct summary *summary, struct finding *finding, const struct seat *first,
                      const struct seat *end, bool is_whole_node)
{
    size_t count = (size_t)(end - first), cores = count_cores(first->cores);
    double wait_ns = cores && count > cores ? wait_for_core(summary, first, end) : 0;
    if (wait_ns <= NOTABLE_WAIT_FOR_CORE * (double)summary_runtime_ns(summary))
        return;
    if (is_whole_node && cores > 1) {
        summary->oversubscribed_ranks += count;
        summary->oversubscribed_ns += wait_ns * (double)count;
        return;
    }
    if (!finding->culprits.count) {
        finding->node = set_reader_node_of(summary->set, first->rank);
        finding->amount = (double)count;
        finding->whole = (double)cores;
        text_format(finding->subject, sizeof finding->subject, "%s", first->cores);
    }
    finding->lost_ns += wait_ns * (double)count;
    for (const struct seat *seat = first; seat < end; seat++)
        VEC_PUSH(finding->culprits, seat->rank);
}

static void find_crowds(struct summary *summary)
{
    VEC(struct seat) seats = {0};
    for (uint32_t rank = 0; rank < summary->set->ranks.count; rank++) {
        const char *cores = series_cores_of(&summary->series, rank);
        if (cores && summary->set->ranks.items[rank]->has_node)
            VEC_PUSH(seats, (struct seat){summary->set->ranks.items[rank]->node, rank, cores});
    }
    VEC_SORT(seats, compare_seats);
    struct finding finding = {.kind = FINDING_SHARED_CORE, .cause.kind = CAUSE_PREEMPTED};
    for (size_t first = 0, end = 0; first < seats.count; first = end) {
        const struct seat *all = seats.items;
        while (end < seats.count && all[end].node == all[first].node &&
               all[end].cores == all[first].cores)
            end++;
        see_crowd(summary, &finding, all + first, all + end,
                  (!first || all[first - 1].node != all[first].node) &&
                      (end == seats.count || all[end].node != all[first].node));
    }
    VEC_FREE(seats);
    VEC_SORT(finding.culprits, compare_ranks);
    if (summary_is_notable(summary, finding.lost_ns, 0))
        summary_add_finding(summary, finding);
    else
        VEC_FREE(finding.culprits);
}

static void find_full_memory(struct summary *summary)
{
    const struct memory_peak *peak = &summary->series.memory;
    if (!(peak->limit > 0 && peak->used >= FULL_MEMORY * peak->limit))
        return;
    struct finding finding = {.kind = FINDING_MEMORY,
                              .lost_ns = UNKNOWN,
                              .begin_ns = peak->time_ns,
                              .end_ns = peak->time_ns,
                              .node = set_reader_node_of(summary->set, peak->rank),
                              .amount = peak->used,
                              .whole = peak->limit};
    text_format(finding.subject, sizeof finding.subject, "%s",
                peak->is_cgroup ? "the job's cgroup" : "the node");
    for (uint32_t rank = 0; rank < summary->set->ranks.count; rank++)
        if (set_reader_node_of(summary->set, rank) == finding.node)
            VEC_PUSH(finding.culprits, rank);
    summary_add_finding(summary, finding);
}

void resources_explain(struct summary *summary)
{
    if (summary_runtime_ns(summary) > 0)
        find_crowds(summary);
    find_full_memory(summary);
}
