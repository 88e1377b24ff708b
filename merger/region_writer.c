#include "merger/region_writer.h"

#include "base/text.h"

static void add_region(struct region_writer *writer, struct region_row row, const char *category,
                       const char *name)
{
    struct rank_entry *entry = writer->input->entry;
    row.category = block_writer_text(&writer->blocks, category);
    row.name = block_writer_text(&writer->blocks, name);
    block_writer_add(&writer->blocks, &row, row.begin_ns, row.begin_ns + row.duration_ns);
    entry->end_ns = MAX(entry->end_ns, row.begin_ns + row.duration_ns);
}

static struct region_row row_of(const struct rank_input *input, uint32_t thread,
                                uint64_t begin_ticks, uint64_t end_ticks)
{
    int64_t begin_ns = rank_time(input, begin_ticks), end_ns = rank_time(input, end_ticks);
    return (struct region_row){
        begin_ns, MAX(0, end_ns - begin_ns), UNKNOWN, UNKNOWN, UNKNOWN, thread, 0, 0};
}

void region_writer_add_burst(struct region_writer *writer, uint32_t thread,
                             const struct digest_burst *burst)
{
    const struct settings *settings = &writer->input->merge->job->settings;
    if (!map_get(&writer->threads, thread) &&
        VEC_PUSH(writer->last_bursts, (struct digest_burst){0}))
        map_put(&writer->threads, thread, writer->last_bursts.count);
    struct digest_burst *last = VEC_AT(writer->last_bursts, map_get(&writer->threads, thread));
    struct region_row row = row_of(writer->input, thread, burst->begin_ticks, burst->end_ticks);
    if (!last || burst->begin_ticks <= last->begin_ticks ||
        row.duration_ns < settings->burst_threshold_ns)
        return;
    if (settings->burst_statistics && (last->begin_ticks || !writer->start_is_gone)) {
        row.mpi_calls = (int64_t)((burst->calls - last->calls) & INT64_MAX);
        row.mpi_ns =
            rank_clock_duration(&writer->input->entry->clock, burst->mpi_ticks - last->mpi_ticks);
        row.mpi_bytes = (int64_t)((burst->bytes - last->bytes) & INT64_MAX);
    }
    *last = *burst;
    add_region(writer, row, "burst", "computation");
}

static void read_region(struct region_writer *writer, uint8_t type, struct cursor *fields)
{
    char name[256];
    struct digest_burst burst;
    uint32_t thread = cursor_number_up_to(fields, SPOOL_MAX_THREADS);
    burst.begin_ticks = cursor_number(fields);
    burst.end_ticks = burst.begin_ticks + cursor_number(fields);
    if (type == SPOOL_BURST) {
        burst.calls = cursor_number(fields);
        burst.mpi_ticks = cursor_number(fields);
        burst.bytes = cursor_number(fields);
    } else {
        text_format(name, sizeof name, "%s", cursor_text(fields));
        text_make_utf8(name);
    }
    if (fields->bad)
        spool_reader_note_damage(&writer->input->reader, "malformed", SPOOL_REGIONS_STREAM);
    else if (type == SPOOL_BURST)
        region_writer_add_burst(writer, thread, &burst);
    else
        add_region(writer, row_of(writer->input, thread, burst.begin_ticks, burst.end_ticks),
                   "user", name);
}

struct region_writer region_writer_start(struct rank_input *input)
{
    struct spool_pieces pieces = {.reader = &input->reader,
                                  .stream =
                                      spool_reader_stream(&input->reader, SPOOL_REGIONS_STREAM)};
    struct region_writer writer = {
        .input = input,
        .blocks = block_writer_start(&input->merge->blocks, SET_EVENTS, BLOCK_REGIONS, input->rank),
        .start_is_gone = pieces.stream && pieces.stream->start};
    struct cursor piece = {0}, fields;
    for (uint8_t type;
         merge_goes_on(input->merge) && spool_pieces_next_record(&pieces, &piece, &type, &fields);)
        if (type == SPOOL_REGION || type == SPOOL_BURST)
            read_region(&writer, type, &fields);
    VEC_FREE(pieces.storage);
    if (writer.start_is_gone)
        merge_warn(input->merge, WARN_NOTE,
                   "the oldest regions were overwritten in the circular buffer");
    return writer;
}

void region_writer_finish(struct region_writer *writer)
{
    block_writer_finish(&writer->blocks);
    VEC_FREE(writer->last_bursts);
    map_free(&writer->threads);
}
