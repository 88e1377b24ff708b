#include "merger/clocks.h"

#include "base/hash.h"
#include "base/memory.h"

#include <string.h>

void clocks_note_rank(struct merge *merge, const struct rank_entry *entry,
                      const struct spool_definitions *definitions)
{
    byte_vec *out = &merge->clock_evidence;
    struct clock_evidence evidence;
    memset(&evidence, 0, sizeof evidence);
    evidence.present = entry->present;
    evidence.uses_cycles = definitions->uses_cycles;
    evidence.boot_id = definitions->boot_id;
    evidence.first_ticks = definitions->first_ticks;
    evidence.first_anchor = definitions->first_anchor;
    evidence.last_anchor = definitions->last_anchor;
    evidence.probe_count = (uint32_t)definitions->probes.count;
    if (evidence.probe_count) {
        evidence.probes[0] = definitions->probes.items[0];
        evidence.probes[1] = VEC_LAST(definitions->probes);
    }
    bytes_put(out, &evidence, sizeof evidence);
    bytes_put_text(out, entry->present ? definitions->host : "");
}

static void take_evidence(struct job_clocks *job, struct cursor in, struct clock_evidence *ranks,
                          size_t count)
{
    struct map numbers = {0};
    for (size_t rank = 0; rank < count; rank++) {
        cursor_copy(&in, &ranks[rank], sizeof *ranks);
        const char *name = cursor_text(&in);
        uint64_t key = hash_add_text(0, name);
        if (ranks[rank].present && !map_get(&numbers, key) &&
            map_put(&numbers, key, numbers.count + 1))
            bytes_put_text(&job->node_names, name);
        ranks[rank].present &= map_get(&numbers, key) != 0;
        ranks[rank].node = (uint32_t)map_get(&numbers, key) - 1;
    }
    job->node_count = numbers.count;
    map_free(&numbers);
}

static void fit_and_address(struct merge *merge, parcel_vec *answers)
{
    uint32_t count = merge->job->ranks;
    byte_vec *evidence = &merge->clock_evidence;
    struct job_clocks *job = merge->job_clocks = memory_zeroed(1, sizeof *job);
    struct clock_evidence *ranks = memory_zeroed(count, sizeof *ranks);
    if (job && ranks)
        take_evidence(job, cursor_over(evidence->items, evidence->count), ranks, count);
    VEC_FREE(*evidence);
    struct rank_clock *clocks = memory_zeroed(count, sizeof *clocks);
    if (job && ranks && clocks) {
        merge->start_unix_ns =
            clock_fit_job(ranks, count, job->node_count, merge->job->settings.synchronization,
                          clocks, &job->model);
        for (uint32_t rank = 0; rank < count; rank++) {
            byte_vec *answer = parcel_for(answers, merge_worker_of(merge, rank));
            bytes_put(answer, &clocks[rank], sizeof *clocks);
            bytes_put_number(answer, ranks[rank].node);
            VEC_PUSH(job->ranks,
                     (struct rank_place){ranks[rank].node,
                                         ranks[rank].present ? clocks[rank].number : NO_CLOCK});
        }
    }
    memory_free(ranks);
    memory_free(clocks);
}

void fit_clocks(struct merge *merge)
{
    byte_vec bytes = {0};
    parcel_vec answers = {0};
    team_gather(&merge->team, &merge->clock_evidence, NULL);
    if (merge->team.worker == 0)
        fit_and_address(merge, &answers);
    team_exchange(&merge->team, &answers, &bytes);

    struct cursor in = cursor_over(bytes.items, bytes.count);
    VEC_EACH (entry, merge->ranks) {
        cursor_copy(&in, &entry->clock, sizeof entry->clock);
        entry->node = (uint32_t)cursor_number(&in);
        if (entry->clock.method == CLOCK_BY_WALL)
            merge_warn(merge, WARN_NOTE,
                       "some nodes have no clock probe and were aligned by their wall clocks, so "
                       "times compare between nodes only as well as those agree");
    }
    VEC_FREE(bytes);
}

/* The curve's chord joins the line, and the rest of it is its bend. */
static void describe_curve(Sysprof__Clock *record, const struct rank_clock *clock)
{
    const struct clock_curve *curve = clock->curve;
    double rise_ns = curve->knots[curve->intervals] - curve->knots[0], bend_ns = 0;
    double slope = rise_ns / (double)curve->span_ns;
    for (size_t i = 0; i <= curve->intervals; i++) {
        double off_ns =
            curve->knots[i] - curve->knots[0] - rise_ns * (double)i / (double)curve->intervals;
        bend_ns = MAX(bend_ns, MAX(off_ns, -off_ns));
    }
    struct line chord = {curve->start_ns, (int64_t)curve->knots[0], slope};
    record->offset_ns = (int64_t)((uint64_t)record->offset_ns +
                                  (uint64_t)line_apply(&chord, clock->from_monotonic.y0));
    record->drift = clock->from_monotonic.slope * (1 + slope) - 1;
    if (rise_ns != 0 || bend_ns != 0 ||
        (clock->method == CLOCK_BY_WALL && clock->error_ns != UNKNOWN)) {
        PROTO_SET(*record, method, SYSPROF__CLOCK__METHOD__REFINED);
        PROTO_SET(*record, bend_ns, (uint64_t)bend_ns);
    }
}

Sysprof__Clock clocks_describe(const struct rank_entry *entry)
{
    const struct rank_clock *clock = &entry->clock;
    const struct line *line = &clock->from_monotonic;
    Sysprof__Clock record = SYSPROF__CLOCK__INIT;
    PROTO_SET(record, method, (Sysprof__Clock__Method)clock->method);
    PROTO_SET(record, uses_cycles, clock->uses_cycles);
    PROTO_SET(record, offset_ns, (int64_t)((uint64_t)line->y0 - (uint64_t)line->x0));
    PROTO_SET(record, drift, line->slope - 1);
    PROTO_SET(record, reference_ns, line->x0);
    if (clock->curve)
        describe_curve(&record, clock);
    if (clock->error_ns != UNKNOWN)
        PROTO_SET(record, error_ns, (uint64_t)clock->error_ns);
    if (clock->measured_until_ns != UNKNOWN)
        PROTO_SET(record, measured_until_ns, (uint64_t)clock->measured_until_ns);
    if (entry->moved_receives) {
        PROTO_SET(record, moved_receives, entry->moved_receives);
        PROTO_SET(record, longest_move_ns, (uint64_t)entry->longest_move_ns);
    }
    return record;
}

void clocks_put_nodes(const struct merge *merge, byte_vec *packets)
{
    const struct job_clocks *job = merge->job_clocks;
    uint64_t *errors_ns = memory_zeroed(job->node_count, sizeof *errors_ns);
    if (!errors_ns)
        return;
    VEC_EACH (rank, job->ranks) /* unsigned, so that UNKNOWN is the greatest */
        if (rank->clock != NO_CLOCK)
            errors_ns[rank->node] =
                MAX(errors_ns[rank->node], (uint64_t)job->model.clocks.items[rank->clock].error_ns);
    struct cursor names = cursor_over(job->node_names.items, job->node_names.count);
    for (size_t i = 0; i < job->node_count; i++) {
        Sysprof__Node node = SYSPROF__NODE__INIT;
        node.name = (char *)cursor_text(&names);
        if (errors_ns[i] != (uint64_t)UNKNOWN)
            PROTO_SET(node, clock_error_ns, errors_ns[i]);
        packet_put(packets, &node);
    }
    memory_free(errors_ns);
}

void clocks_free(struct merge *merge)
{
    struct job_clocks *job = merge->job_clocks;
    if (job) {
        clock_model_free(&job->model);
        VEC_FREE(job->ranks);
        VEC_FREE(job->node_names);
    }
    memory_free(job);
    clocks_free_curves(merge);
    VEC_FREE(merge->clock_evidence);
}
