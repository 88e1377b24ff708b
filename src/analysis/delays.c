#include "analysis/delays.h"

#include "analysis/critical_path.h"
#include "analysis/suspects.h"
#include "base/memory.h"

enum { MAX_KEPT_CALLS = 1 << 18 };

static struct stretch stretch_before(int64_t end_ns, float length_ns, float left_out_ns)
{
    return (struct stretch){end_ns - (int64_t)length_ns, end_ns - (int64_t)left_out_ns, 0};
}

/* All who waited for one call have the same end. */
static void see_late_call(struct suspect *suspect, const struct trail_step *step)
{
    struct late_call call = {step->end_ns, step->stretch_ns, step->direct_ns};
    struct late_call *last = VEC_AT(suspect->calls, suspect->calls.count);
    struct comparison *comparison = &suspect->comparison;
    if (suspect->calls.count == MAX_KEPT_CALLS) {
        suspect->finding.is_sampled = true;
        return;
    }
    if (!last || last->end_ns != call.end_ns)
        VEC_PUSH(suspect->calls, call);
    else if (call.direct_ns > last->direct_ns)
        *last = call;
    if (step->rank == comparison->victim) {
        VEC_PUSH(comparison->on_time, stretch_before(call.end_ns, call.stretch_ns, step->wait_ns));
        VEC_PUSH(comparison->paired, stretch_before(call.end_ns, call.stretch_ns, 0));
    }
}

static void see_step(suspect_vec *suspects, const delay_vec *delays, const struct trail_step *step)
{
    struct suspect *blamed = VEC_AT(*suspects, delays->items[step->main_delay].finding);
    struct suspect *direct = VEC_AT(*suspects, delays->items[step->delay].finding);
    if (blamed)
        blamed->waited_ns[step->rank] += step->wait_ns - step->direct_ns;
    if (direct)
        direct->waited_ns[step->rank] += step->direct_ns;
    if (direct && direct->delay == step->delay) {
        direct->met[step->rank]++;
        if (step->direct_ns > 0)
            see_late_call(direct, step);
    }
}

/* A rank is last by a hair now and then. Those calls do not count as late. */
static void count_late_calls(struct suspect *suspect)
{
    struct finding *finding = &suspect->finding;
    double sum_ns = 0, squares = 0, worst_ns = 0;
    int64_t counted_from_ns = INT64_MAX;
    VEC_EACH (call, suspect->calls) {
        sum_ns += call->direct_ns;
        squares += (double)call->direct_ns * call->direct_ns;
    }
    VEC_EACH (call, suspect->calls) {
        struct stretch stretch = stretch_before(call->end_ns, call->stretch_ns, 0);
        VEC_PUSH(suspect->comparison.late, stretch);
        /* Calls in quick succession, as to each neighbour, are late by one delay. */
        if (call->direct_ns * sum_ns < squares / 10 || call->end_ns > counted_from_ns)
            continue;
        counted_from_ns = call->end_ns - (int64_t)(call->direct_ns / 2);
        finding->late_calls++;
        finding->lateness_ns += call->direct_ns;
        if (call->direct_ns >= worst_ns) {
            worst_ns = call->direct_ns;
            finding->begin_ns = stretch.begin_ns;
            finding->end_ns = stretch.end_ns;
        }
    }
    finding->lateness_ns /= (double)MAX(finding->late_calls, 1);
}

/* Only the last to come is waited for, but those that came just before it were as late. */
static void sort_out_ranks(const struct summary *summary, struct suspect *suspect)
{
    struct finding *finding = &suspect->finding;
    float most_ns = 0;
    for (size_t rank = 0; rank < summary->set->ranks.count; rank++)
        most_ns = MAX(most_ns, suspect->waited_ns[rank]);
    bool all_meet = finding->kind == FINDING_COLLECTIVE || finding->kind == FINDING_LATE_FINISH;
    for (uint32_t rank = 0; rank < summary->set->ranks.count; rank++) {
        if (suspect->waited_ns[rank] > most_ns / 8) {
            finding->victims++;
            finding->victims_ns += suspect->waited_ns[rank];
        } else if (all_meet && suspect->met[rank] &&
                   2 * (size_t)suspect->met[rank] >= finding->late_calls &&
                   summary->ranks[rank].waited_ns < most_ns / 2) {
            VEC_PUSH(finding->culprits, rank);
        }
    }
    finding->victims_ns = MIN(finding->victims_ns, finding->lost_ns);
    VEC_SORT(finding->culprits, compare_ranks);
    size_t kept = 0;
    VEC_EACH (rank, finding->culprits)
        if (!kept || *rank != finding->culprits.items[kept - 1])
            finding->culprits.items[kept++] = *rank;
    finding->culprits.count = kept;
}

static bool has_finding(const struct summary *summary, enum finding_kind first,
                        enum finding_kind last)
{
    VEC_EACH (finding, summary->findings)
        if (finding->kind >= first && finding->kind <= last)
            return true;
    return false;
}

/* Whether the waiting is better explained by something else, or is only what messages take. */
static bool is_excused(const struct summary *summary, const struct suspect *suspect)
{
    const struct finding *finding = &suspect->finding;
    bool is_in_mpi = finding->cause.kind == CAUSE_UNKNOWN;
    bool is_flooded = has_finding(summary, FINDING_TINY_MESSAGES, FINDING_TINY_MESSAGES);
    if (finding->lateness_ns < (is_in_mpi ? LATENCY_NS : is_flooded ? QUICKEST_LATENCY_NS : 0))
        return true;
    if (finding->kind == FINDING_LATE_FINISH &&
        (is_in_mpi || has_finding(summary, FINDING_COLLECTIVE, FINDING_SLOW_NODE)))
        return true;
    return summary->ranks[finding->worst_rank].is_crowded && suspect->is_marginal &&
           (is_in_mpi || finding->cause.kind == CAUSE_PREEMPTED ||
            (finding->culprit_varies && finding->cause.preempted_ns > finding->cause.extra_ns / 4));
}

static void judge(struct summary *summary, struct suspect *suspect)
{
    count_late_calls(suspect);
    sort_out_ranks(summary, suspect);
    causes_find(summary, &suspect->comparison, &suspect->finding);
    if (!suspect->finding.late_calls || !suspect->finding.victims || is_excused(summary, suspect))
        return;
    summary_add_finding(summary, suspect->finding);
    suspect->finding.culprits = (rank_vec){0};
}

static void free_suspect(struct suspect *suspect)
{
    free(suspect->waited_ns);
    free(suspect->met);
    VEC_FREE(suspect->calls);
    VEC_FREE(suspect->comparison.late);
    VEC_FREE(suspect->comparison.on_time);
    VEC_FREE(suspect->comparison.paired);
    VEC_FREE(suspect->finding.culprits);
}

static void add_up_blame(struct summary *summary, const delay_vec *delays)
{
    VEC_EACH (delay, *delays)
        if (delay->kind == WAIT_FOR_TRACER)
            summary->flush_waits_ns = delay->lost_ns;
        else if (delay->kind != FINDING_LATE_FINISH)
            summary->ranks[delay->rank].caused_ns += delay->lost_ns;
}

void delays_explain(struct summary *summary, struct waits *waits, struct failure *failure)
{
    struct trail trail = {.fd = -1, .failure = failure};
    delay_vec delays = chains_follow(waits, &trail);
    suspect_vec suspects = suspects_gather(summary, &delays);
    add_up_blame(summary, &delays);
    VEC_EACH (suspect, suspects) {
        suspect->waited_ns = memory_zeroed(summary->set->ranks.count, sizeof *suspect->waited_ns);
        suspect->met = memory_zeroed(summary->set->ranks.count, sizeof *suspect->met);
    }
    bool has_memory = !memory_ran_out();
    struct path_walk walk = path_walk_start(summary, failure);
    for (const struct trail_step *step; has_memory && (step = trail_pop(&trail));) {
        path_walk_step(&walk, step);
        see_step(&suspects, &delays, step);
    }
    trail_free(&trail);
    path_walk_conclude(&walk);
    for (int is_finish = 0; has_memory && is_finish < 2; is_finish++)
        VEC_EACH (suspect, suspects)
            if ((suspect->finding.kind == FINDING_LATE_FINISH) == is_finish)
                judge(summary, suspect);
    VEC_EACH (suspect, suspects)
        free_suspect(suspect);
    VEC_FREE(suspects);
    VEC_FREE(delays);
}
