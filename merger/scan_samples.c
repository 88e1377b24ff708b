#include "merger/scan.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

struct series_writer {
    struct block_writer writer;
    Sysprof__Metric metric;
    struct aggregate_row aggregate; /* the latest */
};

static void start_series(struct series_writer *out, struct merge *merge, uint32_t rank,
                         const struct spool_series *series)
{
    static const enum set_part parts[] = {[SERIES_SYSTEM] = SET_SYSTEM_METRICS,
                                          [SERIES_DISK] = SET_DISK_METRICS,
                                          [SERIES_GPU] = SET_GPU_METRICS};
    sysprof__metric__init(&out->metric);
    out->metric.name = series->name;
    out->metric.unit = series->unit;
    out->metric.description = series->description;
    out->metric.device = series->device && *series->device ? series->device : NULL;
    PROTO_SET(out->metric, is_for_node, series->scope == SCOPE_NODE);
    if (series->peak > 0)
        PROTO_SET(out->metric, peak, series->peak);
    out->writer = block_writer_start(
        &merge->blocks, parts[series->group],
        merge->job->settings.mode == MODE_PROFILE ? BLOCK_AGGREGATES : BLOCK_SAMPLES, rank);
    out->writer.block.metric = &out->metric;
}

static double take_double(struct cursor *fields)
{
    double value;
    uint64_t bits = cursor_number(fields);
    memcpy(&value, &bits, sizeof value);
    if (!isfinite(value))
        cursor_reject(fields);
    return value;
}

/* Returns its time. */
static int64_t add_sample(struct rank_input *input, struct series_writer *out,
                          struct cursor *fields)
{
    struct sample_row row = {.time_ns = rank_time(input, cursor_number(fields))};
    row.value = take_double(fields);
    if (!fields->bad && out->writer.kind == BLOCK_SAMPLES)
        block_writer_add(&out->writer, &row, row.time_ns, row.time_ns);
    return row.time_ns;
}

static int64_t add_aggregate(struct rank_input *input, struct series_writer *out,
                             struct cursor *fields)
{
    struct aggregate_row row = {.count = (int64_t)(cursor_number(fields) & INT64_MAX)};
    row.begin_ns = rank_time(input, cursor_number(fields));
    row.end_ns = rank_time(input, cursor_number(fields));
    row.mean = take_double(fields) / (double)MAX(row.count, 1);
    row.least = take_double(fields);
    row.greatest = take_double(fields);
    if (!fields->bad && out->writer.kind == BLOCK_AGGREGATES)
        out->aggregate = row;
    return row.end_ns;
}

static void scan_stream(struct rank_input *input, struct series_writer *writers, uint32_t id)
{
    struct spool_pieces pieces = {.reader = &input->reader,
                                  .stream = spool_reader_stream(&input->reader, id)};
    struct cursor piece = {0}, fields;
    for (uint8_t type; merge_goes_on(input->merge) &&
                       spool_pieces_next_record(&pieces, &piece, &type, &fields);) {
        if (type != SPOOL_SAMPLE && type != SPOOL_AGGREGATE)
            continue;
        long series =
            spool_definitions_find(&input->definitions, SPOOL_SERIES, cursor_number(&fields));
        int64_t time_ns = series < 0 ? 0
                                     : (type == SPOOL_SAMPLE ? add_sample : add_aggregate)(
                                           input, &writers[series], &fields);
        if (series < 0 || fields.bad)
            spool_reader_note_damage(&input->reader, "malformed", id);
        else
            input->entry->end_ns = MAX(input->entry->end_ns, time_ns);
    }
    VEC_FREE(pieces.storage);
    if (pieces.stream && pieces.stream->start && input->merge->job->settings.mode != MODE_PROFILE)
        merge_warn(input->merge, WARN_NOTE,
                   "the oldest samples were overwritten in the circular buffer");
}

void scan_samples(struct rank_input *input)
{
    size_t count = input->definitions.series.count;
    struct series_writer *writers = memory_zeroed(count, sizeof *writers);
    if (!writers)
        return;
    for (size_t i = 0; i < count; i++)
        start_series(&writers[i], input->merge, input->rank, &input->definitions.series.items[i]);
    for (uint32_t group = 0; group < SERIES_GROUPS; group++)
        scan_stream(input, writers, SPOOL_FIRST_SAMPLES_STREAM + group);
    for (struct series_writer *out = writers; out < writers + count; out++) {
        if (out->aggregate.count)
            block_writer_add(&out->writer, &out->aggregate, out->aggregate.begin_ns,
                             out->aggregate.end_ns);
        block_writer_finish(&out->writer);
    }
    free(writers);
}
