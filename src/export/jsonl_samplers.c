/* The records of what the samplers measured. */
#include "export/jsonl.h"

#include "base/hash.h"
#include "proto/call_counts.h"

static bool node_is_selected(const struct exporter *exporter)
{
    return map_get(&exporter->selected_nodes,
                   exporter->set->ranks.items[exporter->block->rank]->node);
}

static void put_metric_once(struct exporter *exporter, const Sysprof__Metric *metric)
{
    if (map_count(&exporter->described_metrics, hash_add_text(0, metric->name)))
        return;
    struct json *json = open_record(exporter, "metric");
    json_text(json, "name", metric->name);
    json_text(json, "unit", metric->unit);
    json_text(json, "description", metric->description);
    json_close(json, '}');
}

/* NULL if the block's rank or node is not selected. */
static struct json *open_series_record(struct exporter *exporter, const char *type)
{
    const Sysprof__Metric *metric = exporter->block->metric;
    uint32_t rank = exporter->block->rank;
    if (!(metric->is_for_node ? node_is_selected(exporter)
                              : selection_has_rank(exporter->selection, rank)))
        return NULL;
    put_metric_once(exporter, metric);
    struct json *json = open_record(exporter, type);
    json_text(json, "metric", metric->name);
    json_text(json, "node", set_reader_node_of(exporter->set, rank));
    json_count(json, "rank", metric->is_for_node ? UNKNOWN : (int64_t)rank);
    json_text(json, "device", metric->device);
    return json;
}

void put_sample(struct exporter *exporter, const void *row, size_t place)
{
    (void)place;
    const struct sample_row *sample = row;
    struct json *json = selection_overlaps(exporter->selection, sample->time_ns, sample->time_ns)
                            ? open_series_record(exporter, "sample")
                            : NULL;
    if (!json)
        return;
    json_integer(json, "time_ns", sample->time_ns);
    json_real(json, "value", sample->value);
    json_close(json, '}');
}

void put_aggregate(struct exporter *exporter, const void *row, size_t place)
{
    (void)place;
    const struct aggregate_row *aggregate = row;
    struct json *json = open_series_record(exporter, "aggregate");
    if (!json)
        return;
    json_count(json, "begin_ns", aggregate->begin_ns);
    json_count(json, "end_ns", aggregate->end_ns);
    json_count(json, "count", aggregate->count);
    json_real(json, "mean", aggregate->mean);
    json_real(json, "min", aggregate->least);
    json_real(json, "max", aggregate->greatest);
    json_close(json, '}');
}

void put_sample_gap(struct exporter *exporter, const void *row, size_t place)
{
    (void)place;
    const struct sample_gap_row *gap = row;
    int64_t end_ns = span_end(gap->begin_ns, gap->duration_ns);
    if (!node_is_selected(exporter) ||
        !selection_overlaps(exporter->selection, gap->begin_ns, end_ns))
        return;
    struct json *json = open_record(exporter, "gap");
    json_integer(json, "rank", exporter->block->rank);
    json_count(json, "begin_ns", gap->begin_ns);
    json_count(json, "end_ns", end_ns);
    json_text(json, "reason", exporter->block->texts[gap->reason]);
    json_text(json, "device", exporter->block->texts[gap->device]);
    json_close(json, '}');
}

void put_counter(struct exporter *exporter, const void *row, size_t place)
{
    (void)place;
    static const char *const domains[] = {"user", "kernel", "all"};
    const struct counter_row *counter = row;
    struct json *json = open_record(exporter, "counter");
    json_integer(json, "rank", exporter->block->rank);
    json_text(json, "name", exporter->block->texts[counter->name]);
    json_text(json, "domain",
              (uint64_t)counter->domain < COUNT_OF(domains) ? domains[counter->domain] : NULL);
    json_count(json, "value", counter->counted_ns ? counter->value : UNKNOWN);
    json_integer(json, "counted_ns", counter->counted_ns);
    json_integer(json, "cpu_ns", counter->cpu_ns);
    json_close(json, '}');
}

static void put_stretches(struct exporter *exporter, size_t place, const char *key, bool is_inside,
                          bool as_share)
{
    struct call_count count;
    bool is_open = false;
    for (size_t next = exporter->next_count;
         call_counts_take(exporter->block, place, &next, &count);) {
        struct counted_stretch stretch = is_inside ? count.inside : count.before;
        bool is_part = stretch.counted_ns < stretch.cpu_ns;
        if (is_part ? !stretch.counted_ns : as_share)
            continue;
        if (!is_open)
            json_open(&exporter->json, key, '{');
        is_open = true;
        const char *name = exporter->block->texts[count.name];
        if (as_share)
            json_real(&exporter->json, name, (double)stretch.counted_ns / (double)stretch.cpu_ns);
        else
            json_integer(&exporter->json, name, stretch.value);
    }
    if (is_open)
        json_close(&exporter->json, '}');
}

static bool find_counts(struct exporter *exporter, size_t place)
{
    struct call_count count;
    bool has_any = call_counts_take(exporter->block, place, &exporter->next_count, &count);
    exporter->next_count -= has_any;
    return has_any;
}

void put_counts(struct exporter *exporter, size_t place)
{
    if (!find_counts(exporter, place))
        return;
    put_stretches(exporter, place, "counters", true, false);
    put_stretches(exporter, place, "counted_share", true, true);
}

void put_call_counts(struct exporter *exporter, size_t place)
{
    if (!find_counts(exporter, place))
        return;
    put_stretches(exporter, place, "counters", false, false);
    put_stretches(exporter, place, "counters_in_call", true, false);
    put_stretches(exporter, place, "counted_share", false, true);
    put_stretches(exporter, place, "counted_share_in_call", true, true);
}

void put_switch(struct exporter *exporter, const void *row, size_t place)
{
    (void)place;
    static const char *const states[SWITCH_STATES] = {"in", "blocked", "preempted"};
    const struct switch_row *change = row;
    if (!selection_overlaps(exporter->selection, change->time_ns, change->time_ns))
        return;
    struct json *json = open_record(exporter, "switch");
    json_integer(json, "rank", exporter->block->rank);
    json_count(json, "thread", change->thread);
    json_count(json, "tid", change->tid);
    json_count(json, "cpu", change->cpu);
    json_count(json, "time_ns", change->time_ns);
    json_text(json, "state",
              (uint64_t)change->state < SWITCH_STATES ? states[change->state] : NULL);
    json_close(json, '}');
}

void put_kernel_event(struct exporter *exporter, const void *row, size_t place)
{
    const struct kernel_row *field = row, *end = field - place + exporter->block->rows;
    char *const *texts = exporter->block->texts;
    if (field->name == UNKNOWN || !node_is_selected(exporter) ||
        !selection_overlaps(exporter->selection, field->time_ns, field->time_ns))
        return;
    struct json *json = open_record(exporter, "kernel");
    json_text(json, "node", set_reader_node_of(exporter->set, exporter->block->rank));
    json_count(json, "cpu", field->cpu);
    json_count(json, "time_ns", field->time_ns);
    json_text(json, "name", texts[field->name]);
    json_open(json, "fields", '{');
    do {
        if (field->text == UNKNOWN)
            json_integer(json, texts[field->field], field->number);
        else
            json_text(json, texts[field->field], texts[field->text]);
    } while (++field < end && field->name == UNKNOWN);
    json_close(json, '}');
    json_close(json, '}');
}
