/* The records of regions, marks and stacks. */
#include "export/jsonl.h"

#include <string.h>

void put_frames(struct exporter *exporter, const char *key, int64_t start)
{
    const uint32_t *stack = start == UNKNOWN ? NULL : exporter->block->frames + start;
    json_open(&exporter->json, key, '[');
    for (uint32_t i = 1; stack && i <= stack[0] && stack[i] < exporter->set->sites.count; i++) {
        const Sysprof__Site *site = exporter->set->sites.items[stack[i]];
        for (size_t level = 0; level <= site->n_inlined_in; level++) {
            json_open(&exporter->json, NULL, '{');
            put_site(&exporter->json, level ? site->inlined_in[level - 1] : site);
            if (level < site->n_inlined_in)
                json_bool(&exporter->json, "inlined", true);
            json_close(&exporter->json, '}');
        }
    }
    json_close(&exporter->json, ']');
}

static struct json *open_probe_record(struct exporter *exporter, const char *type, int64_t thread)
{
    struct json *json = open_record(exporter, type);
    json_integer(json, "rank", exporter->block->rank);
    json_count(json, "thread", thread);
    return json;
}

void put_region(struct exporter *exporter, const void *row, size_t place)
{
    const struct region_row *region = row;
    int64_t end_ns = span_end(region->begin_ns, region->duration_ns);
    if (!selection_overlaps(exporter->selection, region->begin_ns,
                            region->abandoned > 0 ? region->begin_ns : end_ns))
        return;
    struct json *json = open_probe_record(exporter, "region", region->thread);
    json_text(json, "category", exporter->block->texts[region->category]);
    json_text(json, "name", exporter->block->texts[region->name]);
    json_integer(json, "begin_ns", region->begin_ns);
    json_count(json, "end_ns", end_ns);
    put_if_known(json, "bytes", region->bytes);
    put_text_if_known(exporter, "path", region->path);
    put_text_if_known(exporter, "device", region->device);
    put_if_known(json, "stream", region->stream);
    put_if_known(json, "correlation", region->correlation);
    put_if_known(json, "address", region->address);
    put_if_known(json, "peer", region->peer);
    put_if_known(json, "errno", region->error);
    put_if_known(json, "mpi_calls", region->mpi_calls);
    put_if_known(json, "mpi_ns", region->mpi_ns);
    put_if_known(json, "mpi_bytes", region->mpi_bytes);
    if (region->abandoned > 0)
        json_bool(json, "abandoned", true);
    if (region->callers != UNKNOWN)
        put_frames(exporter, "callers", region->callers);
    put_counts(exporter, place);
    json_close(json, '}');
}

void put_mark(struct exporter *exporter, const void *row, size_t place)
{
    const struct mark_row *mark = row;
    if (!selection_overlaps(exporter->selection, mark->time_ns, mark->time_ns))
        return;
    struct json *json = open_probe_record(exporter, "mark", mark->thread);
    json_text(json, "name", exporter->block->texts[mark->name]);
    json_count(json, "time_ns", mark->time_ns);
    double real;
    memcpy(&real, &mark->value, sizeof real);
    if (mark->value_kind == MARK_HAS_INTEGER)
        json_unsigned(json, "value", (uint64_t)mark->value);
    else if (mark->value_kind == MARK_HAS_REAL)
        json_real(json, "value", real);
    else
        json_null(json, "value");
    put_text_if_known(exporter, "label", mark->label);
    put_if_known(json, "event_type", mark->event_type);
    put_counts(exporter, place);
    json_close(json, '}');
}

void put_stack(struct exporter *exporter, const void *row, size_t place)
{
    (void)place;
    const struct stack_row *stack = row;
    if (!selection_overlaps(exporter->selection, stack->time_ns, stack->time_ns))
        return;
    struct json *json = open_probe_record(exporter, "stack", stack->thread);
    json_count(json, "time_ns", stack->time_ns);
    json_text(json, "state", stack->blocked > 0 ? "blocked" : "running");
    put_text_if_known(exporter, "counter", stack->counter);
    json_count(json, stack->counter == UNKNOWN ? "weight_ns" : "weight", stack->weight);
    put_frames(exporter, "frames", stack->frames);
    json_close(json, '}');
}
