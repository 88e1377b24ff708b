#include "analysis/summary.h"

#include "analysis/delays.h"
#include "analysis/hangs.h"
#include "analysis/omissions.h"
#include "base/macros.h"
#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

struct pass {
    struct summary *summary;
    struct call_total *site_totals;
    struct delays delays;
    struct meetings meetings;
    last_call_vec open_calls;

    /* The thread being read. */
    uint32_t rank, thread;
    struct last_call last, outermost;
    int64_t mpi_ns;
};

int compare_ranks(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static int64_t end_of_work(const Sysprof__Rank *rank)
{
    return rank->has_finalize_begin_ns ? rank->finalize_begin_ns : rank->end_ns;
}

static void find_run(struct summary *summary)
{
    summary->begin_ns = summary->end_ns = UNKNOWN;
    VEC_EACH (rank, summary->set->ranks) {
        if ((*rank)->has_init_end_ns)
            summary->begin_ns = MAX(summary->begin_ns, (*rank)->init_end_ns);
        summary->end_ns = MAX(summary->end_ns, end_of_work(*rank));
    }
    summary->end_ns = MAX(summary->end_ns, summary->begin_ns);
}

static int64_t within(int64_t begin_ns, int64_t duration_ns, int64_t from_ns, int64_t to_ns)
{
    return MAX(0, MIN(begin_ns + duration_ns, to_ns) - MAX(begin_ns, from_ns));
}

static bool is_open(const struct last_call *call)
{
    return call->site && call->end_ns == UNKNOWN && !(call->flags & CALL_ABANDONED);
}

/* Of a rank's threads: the first that is still in a call, or else the one that called last. */
static void end_thread(struct pass *pass)
{
    struct rank_summary *rank = &pass->summary->ranks[pass->rank];
    rank->mpi_ns = MAX(rank->mpi_ns, pass->mpi_ns);
    pass->mpi_ns = 0;
    if (!pass->last.site)
        return;
    if (!is_open(&pass->last) &&
        (is_open(&pass->outermost) || pass->outermost.end_ns > pass->last.end_ns))
        pass->last = pass->outermost;
    rank->threads++;
    if (!rank->last.site ||
        (!is_open(&rank->last) && (is_open(&pass->last) || pass->last.end_ns > rank->last.end_ns)))
        rank->last = pass->last;
    bool has_finished = pass->summary->set->ranks.items[pass->last.rank]->has_finalize_begin_ns;
    if (is_open(&pass->last) || (pass->last.is_polling && !has_finished))
        VEC_PUSH(pass->open_calls, pass->last);
    pass->last = pass->outermost = (struct last_call){0};
}

static void see_call(struct pass *pass, const Sysprof__Block *block, const struct call_row *call)
{
    struct summary *summary = pass->summary;
    const Sysprof__Rank *rank = summary->set->ranks.items[block->rank];
    pass->last = (struct last_call){
        summary->set->sites.items[call->site],       block->rank, block->thread,  call->begin_ns,
        span_end(call->begin_ns, call->duration_ns), call->flags, call->polls > 0};
    /* A call that never returned lasted as long as its rank was seen alive. */
    int64_t span_ns =
        is_open(&pass->last) ? MAX(0, rank->end_ns - call->begin_ns) : MAX(0, call->duration_ns);
    int64_t inside_ns = call->inside_ns < 0 ? span_ns : MIN(call->inside_ns, span_ns);
    struct call_total *total = &pass->site_totals[call->site];
    total->count += (uint64_t)MAX(call->polls, 1);
    total->bytes += (uint64_t)MAX(call->bytes, 0);
    total->time_ns += (double)inside_ns;

    if (!(call->flags & CALL_NESTED)) {
        int64_t counted_ns = within(call->begin_ns, span_ns, summary->begin_ns, end_of_work(rank));
        if (inside_ns < span_ns)
            counted_ns = (int64_t)((double)counted_ns * (double)inside_ns / (double)span_ns);
        pass->mpi_ns = MIN(pass->mpi_ns + counted_ns, summary->end_ns);
        pass->outermost = pass->last;
    }
    int64_t *latest_return_ns = &summary->ranks[block->rank].latest_return_ns;
    *latest_return_ns = MAX(*latest_return_ns, pass->last.end_ns);
    if (call->wait_ns > 0)
        delays_add(&pass->delays, call,
                   within(call->begin_ns, call->wait_ns, summary->begin_ns, summary->end_ns));
    meetings_see_call(&pass->meetings, block->rank, pass->last.site->name, call);
}

static void see_total(struct pass *pass, const struct total_row *row)
{
    struct call_total *total = &pass->site_totals[row->site];
    total->count += (uint64_t)row->count;
    total->bytes += (uint64_t)MAX(row->bytes, 0);
    total->time_ns += (double)row->time_ns;
    if (!(row->flags & (CALL_NESTED | CALL_INITIALIZES | CALL_FINALIZES)))
        pass->mpi_ns = MIN(pass->mpi_ns + row->time_ns, pass->summary->end_ns);
}

static void see_message(struct message_total *total, const struct message_row *message)
{
    if (message->send_id < 0) {
        total->unmatched_receives++;
    } else if (message->recv_id < 0) {
        total->unmatched_sends++;
    } else {
        total->matched++;
        total->bytes += (uint64_t)MAX(message->bytes, 0);
        total->received_before_sent += message->recv_ns >= 0 && message->recv_ns < message->send_ns;
    }
}

static void see_block(struct pass *pass, const struct index_row *entry)
{
    struct summary *summary = pass->summary;
    struct set_block block;
    if (!set_reader_read(summary->set, entry, &block)) {
        summary->ranks[entry->rank].has_gap |=
            entry->kind == BLOCK_CALLS || entry->kind == BLOCK_TOTALS || entry->kind == BLOCK_GAPS;
        if (entry->kind == BLOCK_CALLS) /* the last call that we saw may not be the last */
            pass->last.is_polling = false;
        return;
    }
    summary->ranks[entry->rank].has_gap |= entry->kind == BLOCK_GAPS;
    counters_see_block(&summary->counters, entry->kind, &block);
    for (size_t i = 0; i < block.head->n_groups; i++)
        meetings_see_group(&pass->meetings, block.head->groups[i]);
    if ((entry->kind == BLOCK_CALLS || entry->kind == BLOCK_TOTALS) &&
        (block.head->rank != pass->rank || block.head->thread != pass->thread)) {
        end_thread(pass);
        pass->rank = block.head->rank;
        pass->thread = block.head->thread;
    }
    for (size_t i = 0; i < block.count && entry->kind == BLOCK_TOTALS; i++)
        see_total(pass, (const struct total_row *)block.rows + i);
    for (size_t i = 0; i < block.count && entry->kind == BLOCK_GAPS; i++)
        omissions_see_gap(summary, block.head, (const struct gap_row *)block.rows + i);
    for (size_t i = 0; i < block.count && entry->kind == BLOCK_CALLS; i++)
        see_call(pass, block.head, (const struct call_row *)block.rows + i);
    for (size_t i = 0; i < block.count && entry->kind == BLOCK_MESSAGES; i++)
        see_message(&summary->messages, (const struct message_row *)block.rows + i);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct call_total *)left)->name,
                  ((const struct call_total *)right)->name);
}

static int compare_times(const void *left, const void *right)
{
    int order = COMPARE(((const struct call_total *)right)->time_ns,
                        ((const struct call_total *)left)->time_ns);
    return order ? order : compare_names(left, right);
}

static void add_up_calls(struct summary *summary, struct call_total *site_totals)
{
    size_t count = summary->set->sites.count;
    for (size_t i = 0; i < count; i++)
        site_totals[i].name = summary->set->sites.items[i]->name;
    qsort(site_totals, count, sizeof *site_totals, compare_names);
    for (const struct call_total *site = site_totals; site < site_totals + count; site++) {
        if (summary->calls.count && compare_names(&VEC_LAST(summary->calls), site) == 0) {
            VEC_LAST(summary->calls).count += site->count;
            VEC_LAST(summary->calls).bytes += site->bytes;
            VEC_LAST(summary->calls).time_ns += site->time_ns;
        } else if (site->count) {
            VEC_PUSH(summary->calls, *site);
        }
    }
    VEC_SORT(summary->calls, compare_times);
}

/* With a stretch missing, nobody knows how much of it was useful. */
static struct efficiency find_efficiency(const struct summary *summary)
{
    const struct set_reader *set = summary->set;
    double runtime_ns = (double)summary_runtime_ns(summary), sum_ns = 0, most_ns = 0;
    for (size_t i = 0; i < set->ranks.count; i++) {
        if (summary->ranks[i].has_gap)
            return (struct efficiency){0};
        int64_t working_ns = end_of_work(set->ranks.items[i]) - summary->begin_ns;
        double useful_ns = (double)MAX(0, working_ns - summary->ranks[i].mpi_ns);
        sum_ns += useful_ns;
        most_ns = MAX(most_ns, useful_ns);
    }
    if (!set->job->records_calls || runtime_ns <= 0 || most_ns <= 0)
        return (struct efficiency){0};
    double mean_ns = sum_ns / (double)set->ranks.count;
    return (struct efficiency){true, mean_ns / runtime_ns, mean_ns / most_ns, most_ns / runtime_ns};
}

static void warn_of_repairs(struct summary *summary)
{
    uint64_t count = 0, longest_ns = 0;
    VEC_EACH (rank, summary->set->ranks) {
        count += (*rank)->clock ? (*rank)->clock->moved_receives : 0;
        longest_ns = MAX(longest_ns, (*rank)->clock ? (*rank)->clock->longest_move_ns : 0);
    }
    text_format(summary->repair_warning, sizeof summary->repair_warning,
                "%" PRIu64 " messages seemed to arrive up to %" PRIu64 " ns before they were sent, "
                "with the best fit of the clocks; they are shown as arriving when they were sent",
                count, longest_ns);
    if (count)
        VEC_PUSH(summary->warnings, summary->repair_warning);
}

static void judge_completeness(struct summary *summary)
{
    const struct set_reader *set = summary->set;
    set_reader_list_damage(set, &summary->warnings);
    summary->is_complete = !summary->warnings.count;
    VEC_EACH (warning, set->warnings) {
        summary->is_complete &= (*warning)->kind == SYSPROF__WARNING__KIND__NOTE;
        if ((*warning)->kind != SYSPROF__WARNING__KIND__DAMAGE)
            VEC_PUSH(summary->warnings, (*warning)->text);
    }
    VEC_EACH (rank, set->ranks)
        summary->is_complete &=
            (*rank)->ending == (set_reader_has_mpi(set) ? SYSPROF__RANK__ENDING__FINALIZE
                                                        : SYSPROF__RANK__ENDING__EXIT);
    if (summary->messages.received_before_sent)
        VEC_PUSH(summary->warnings, "some messages seem to arrive before they were sent: the "
                                    "ranks' clocks disagree, and waiting times are in doubt");
}

/* A hang outranks any slowness. */
static int compare_findings(const void *left, const void *right)
{
    const struct finding *ours = left, *theirs = right;
    int order = COMPARE(MIN(ours->kind, FINDING_COLLECTIVE), MIN(theirs->kind, FINDING_COLLECTIVE));
    return order ? order : COMPARE(theirs->lost_ns, ours->lost_ns);
}

bool summary_make(struct summary *summary, struct set_reader *set, struct failure *failure)
{
    *summary = (struct summary){.set = set,
                                .ranks = memory_zeroed(set->ranks.count, sizeof *summary->ranks)};
    struct pass pass = {.summary = summary,
                        .site_totals = memory_zeroed(set->sites.count, sizeof *pass.site_totals)};
    if (summary->ranks && pass.site_totals) {
        for (size_t i = 0; i < set->ranks.count; i++)
            summary->ranks[i].has_gap = !set->ranks.items[i]->has_node;
        find_run(summary);
        meetings_start(&pass.meetings, set);
        VEC_EACH (entry, set->index)
            see_block(&pass, entry);
        end_thread(&pass);

        add_up_calls(summary, pass.site_totals);
        summary->efficiency = find_efficiency(summary);
        delays_conclude(&pass.delays, summary);
        hangs_explain(summary, &pass.open_calls, &pass.meetings);
        VEC_SORT(summary->findings, compare_findings);
        judge_completeness(summary);
        omissions_conclude(summary);
        counters_conclude(&summary->counters);
        warn_of_repairs(summary);
    }
    meetings_free(&pass.meetings);
    VEC_FREE(pass.open_calls);
    free(pass.site_totals);
    return !memory_ran_out() || fail(failure, "out of memory");
}

void summary_free(struct summary *summary)
{
    for (size_t i = 0; summary->ranks && i < summary->set->ranks.count; i++)
        VEC_FREE(summary->ranks[i].waits_for);
    VEC_EACH (finding, summary->findings)
        VEC_FREE(finding->culprits);
    free(summary->ranks);
    VEC_FREE(summary->calls);
    VEC_FREE(summary->findings);
    VEC_FREE(summary->omissions);
    counters_free(&summary->counters);
    VEC_FREE(summary->warnings);
}
