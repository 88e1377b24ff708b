#include "merger/scan.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

struct series_writer {
    struct block_writer writer;
    Sysprof__Metric metric;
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
    out->writer = block_writer_start(&merge->blocks, parts[series->group], BLOCK_SAMPLES, rank);
    out->writer.block.metric = &out->metric;
}

static void add_sample(struct rank_input *input, struct series_writer *writers,
                       struct cursor fields)
{
    long series = spool_definitions_find(&input->definitions, SPOOL_SERIES, cursor_number(&fields));
    struct sample_row row = {.time_ns = rank_time(input, cursor_number(&fields))};
    uint64_t bits = cursor_number(&fields);
    memcpy(&row.value, &bits, sizeof row.value);
    if (series < 0 || fields.bad || !isfinite(row.value)) {
        spool_reader_note_damage(&input->reader, "malformed", SPOOL_SAMPLES_STREAM);
        return;
    }
    block_writer_add(&writers[series].writer, &row, row.time_ns, row.time_ns);
    input->entry->end_ns = MAX(input->entry->end_ns, row.time_ns);
}

void scan_samples(struct rank_input *input)
{
    size_t count = input->definitions.series.count;
    struct series_writer *writers = memory_zeroed(count, sizeof *writers);
    if (!writers)
        return;
    for (size_t i = 0; i < count; i++)
        start_series(&writers[i], input->merge, input->rank, &input->definitions.series.items[i]);

    struct spool_pieces pieces = {.reader = &input->reader,
                                  .stream =
                                      spool_reader_stream(&input->reader, SPOOL_SAMPLES_STREAM)};
    struct cursor piece = {0}, fields;
    for (uint8_t type; spool_pieces_next_record(&pieces, &piece, &type, &fields);)
        if (type == SPOOL_SAMPLE)
            add_sample(input, writers, fields);
    VEC_FREE(pieces.storage);
    for (size_t i = 0; i < count; i++)
        block_writer_finish(&writers[i].writer);
    free(writers);
}
