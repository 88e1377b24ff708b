/* Checks the clocks against what the draft's messages and collectives say, and corrects them. */
#include "merger/clocks.h"

#include "base/memory.h"

void clocks_start_bounds(struct merge *merge)
{
    const struct job_clocks *job = merge->job_clocks;
    uint64_t clocks = team_greatest(&merge->team, job ? job->model.clocks.count : 0);
    if (clocks < 2 || merge->job->settings.synchronization == SYNC_NO)
        return;
    uint64_t end_ns = team_greatest(&merge->team, (uint64_t)merge->draft.last_traffic_ns);
    merge->draft.bounds = clock_bounds_start((uint32_t)clocks, (int64_t)end_ns);
}

static bool probes_suffice(const struct merge *merge)
{
    bool suffice = !merge->curves.count;
    VEC_EACH (entry, merge->ranks)
        suffice &= !entry->present || entry->clock.has_closing_probe;
    VEC_EACH (bound, merge->draft.bounds.list)
        suffice &= bound->sent_ns <= bound->received_ns;
    return suffice;
}

/* A curve goes to a worker once, with the first of its ranks. */
static void address_clocks(const struct merge *merge, parcel_vec *answers)
{
    const struct job_clocks *job = merge->job_clocks;
    struct map sent = {0};
    for (uint32_t rank = 0; rank < job->ranks.count; rank++) {
        uint32_t number = job->ranks.items[rank].clock, worker = merge_worker_of(merge, rank);
        if (number == NO_CLOCK)
            continue;
        const struct job_clock *clock = &job->model.clocks.items[number];
        bool is_new = clock->curve && map_get(&sent, number) != worker + 1;
        size_t size = is_new ? clock_curve_size(clock->curve->intervals) : 0;
        byte_vec *answer = parcel_for(answers, worker);
        bytes_put_signed(answer, clock->error_ns);
        bytes_put_signed(answer, clock->measured_until_ns);
        bytes_put_number(answer, size);
        bytes_put(answer, clock->curve, size);
        map_put(&sent, number, worker + 1);
    }
    map_free(&sent);
}

void clocks_free_curves(struct merge *merge)
{
    VEC_EACH (curve, merge->curves)
        memory_free(*curve);
    VEC_FREE(merge->curves);
}

static void take_clocks(struct merge *merge, struct cursor in)
{
    struct map places = {0};
    clocks_free_curves(merge);
    VEC_EACH (entry, merge->ranks) {
        struct rank_clock *clock = &entry->clock;
        if (!entry->present)
            continue;
        clock->error_ns = cursor_signed(&in);
        clock->measured_until_ns = cursor_signed(&in);
        size_t size = cursor_number(&in);
        struct clock_curve *curve = size ? memory_resize(NULL, 1, size) : NULL;
        if (curve && cursor_copy(&in, curve, size) && VEC_PUSH(merge->curves, curve)) {
            map_put(&places, clock->number, merge->curves.count);
        } else if (size) {
            memory_free(curve);
            cursor_reject(&in);
        }
        struct clock_curve **known = VEC_AT(merge->curves, map_get(&places, clock->number));
        clock->curve = known ? *known : NULL;
    }
    map_free(&places);
}

/* A loose clock that had to be bent is known to stray, by nobody knows how much. */
static void state_errors(struct merge *merge)
{
    struct clock_model *model = &merge->job_clocks->model;
    size_t loose = 0;
    clock_model_measure(model, merge->draft.bounds.cells);
    VEC_EACH (clock, model->clocks) {
        bool is_bent = clock->curve && !clock_curve_is_level(clock->curve);
        if (clock->is_loose && (is_bent || !clock->has_closing_probe)) {
            clock->error_ns = UNKNOWN;
            loose++;
        }
    }
    if (loose)
        merge_warn(
            merge, WARN_NOTE,
            "for part of the run, the traffic of %zu of the %zu clocks went only one way, which "
            "does not show their drift; times compare between those nodes only roughly",
            loose, model->clocks.count);
}

static bool judge_bounds(struct merge *merge, bool may_change)
{
    struct clock_model *model = &merge->job_clocks->model;
    VEC_EACH (bound, merge->draft.bounds.list)
        clock_model_add(model, *bound);
    merge->start_unix_ns += (uint64_t)clock_curve_at(model->clocks.items->curve, 0);
    bool has_changed = may_change && clock_model_refine(model, merge->draft.bounds.cells);
    merge->start_unix_ns -= (uint64_t)clock_curve_at(model->clocks.items->curve, 0);
    if (!has_changed)
        state_errors(merge);
    return has_changed;
}

bool review_clocks(struct merge *merge, bool may_change)
{
    struct team *team = &merge->team;
    if (team_all(team, !merge->draft.bounds.cells || probes_suffice(merge)))
        return false;
    byte_vec bytes = {0};
    parcel_vec answers = {0};
    clock_bounds_gather(&merge->draft.bounds, team);
    bool has_changed = team->worker == 0 && judge_bounds(merge, may_change);
    if (team->worker == 0)
        address_clocks(merge, &answers);
    team_exchange(team, &answers, &bytes);
    take_clocks(merge, cursor_over(bytes.items, bytes.count));
    VEC_FREE(bytes);
    return !team_all(team, !has_changed);
}
