#include "samplers/series.h"

#include "base/text.h"
#include "runtime/process.h"
#include "samplers/sampler.h"

#include <errno.h>
#include <string.h>

struct series {
    enum spool_series_group group;
    uint64_t count, first_ticks, last_ticks;
    double sum, least, greatest;
};

static VEC(struct series) all_series;
static struct spool_stream streams[SERIES_GROUPS];
static uint64_t round_ticks;

static uint64_t bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

uint32_t series_define(const struct metric *metric, const char *device)
{
    struct spool_stream *stream = &streams[metric->group];
    if ((!stream->buffer && !spool_stream_open(&traced_process.writer, stream,
                                               SPOOL_FIRST_SAMPLES_STREAM + metric->group)) ||
        !VEC_PUSH(all_series, (struct series){.group = metric->group}))
        return 0;
    runtime_define(SPOOL_SERIES,
                   SPOOL_FIELDS(FIELD_NUMBER(all_series.count), FIELD_NUMBER(metric->group),
                                FIELD_NUMBER(metric->scope), FIELD_TEXT(metric->name),
                                FIELD_TEXT(metric->unit), FIELD_TEXT(metric->description),
                                FIELD_TEXT(device), FIELD_NUMBER(bits_of(metric->peak))));
    return (uint32_t)all_series.count;
}

void series_begin_round(uint64_t ticks)
{
    round_ticks = ticks;
}

void series_add(uint32_t id, double value)
{
    struct series *series = VEC_AT(all_series, id);
    if (!series)
        return;
    if (traced_process.settings.mode != MODE_PROFILE) {
        spool_stream_append(&traced_process.writer, &streams[series->group], SPOOL_SAMPLE,
                            SPOOL_FIELDS(FIELD_NUMBER(id), FIELD_NUMBER(round_ticks),
                                         FIELD_NUMBER(bits_of(value))));
        return;
    }
    if (!series->count++) {
        series->first_ticks = round_ticks;
        series->least = series->greatest = value;
    }
    series->last_ticks = round_ticks;
    series->sum += value;
    series->least = MIN(series->least, value);
    series->greatest = MAX(series->greatest, value);
}

void series_store_aggregates(unsigned flush_groups)
{
    struct spool_writer *writer = &traced_process.writer;
    if (traced_process.settings.mode != MODE_PROFILE)
        return;
    for (enum spool_series_group group = 0; group < SERIES_GROUPS; group++) {
        if (!streams[group].buffer || !(flush_groups & FLUSH_FIRST_SAMPLES << group) ||
            !spool_stream_restart(writer, &streams[group]))
            continue;
        VEC_EACH (series, all_series)
            if (series->group == group && series->count)
                spool_stream_append(
                    writer, &streams[group], SPOOL_AGGREGATE,
                    SPOOL_FIELDS(
                        FIELD_NUMBER(series - all_series.items + 1), FIELD_NUMBER(series->count),
                        FIELD_NUMBER(series->first_ticks), FIELD_NUMBER(series->last_ticks),
                        FIELD_NUMBER(bits_of(series->sum)), FIELD_NUMBER(bits_of(series->least)),
                        FIELD_NUMBER(bits_of(series->greatest))));
    }
}

void sampler_report_unreadable(const char *path)
{
    char text[256];
    text_format(text, sizeof text, "%s was not sampled: %s", path, strerror(errno));
    runtime_add_note(false, text);
}
