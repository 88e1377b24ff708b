/* Endpoints travel packed in bundles, so that the sorters handle one record for dozens of them. */
#ifndef SYSPROF_MERGER_BUNDLES_H
#define SYSPROF_MERGER_BUNDLES_H

#include "merger/records.h"
#include "merger/shuffle.h"

/* Packs the sends or the receives of one rank at a time. */
struct bundler {
    struct shuffle *shuffle;
    uint32_t ranks, clock;
    struct open_bundle *bundles;
    VEC(struct open_bundle *) used;
};

void bundler_add(struct bundler *bundler, const struct endpoint *endpoint);

/* At the end of a rank. */
void bundler_flush(struct bundler *bundler);
void bundler_free(struct bundler *bundler);

struct bundle_reader {
    struct endpoint endpoint;
    uint32_t clock;
    int64_t repeats_taken;
    const uint8_t *at, *end;
    uint8_t payload[SORTER_MAX_PAYLOAD];
};

/* Gives the endpoints of sorted bundles by channel and order. Requests may end in any order, so
 * bundles may overlap, but no more of them than there were open requests. */
struct endpoint_stream {
    struct sorter *bundles;
    heap_vec readers;
    struct bundle_reader *spare;
    uint64_t next_bundle_order; /* UINT64_MAX if that is of another channel */
};

struct endpoint_stream endpoint_stream_start(struct sorter *bundles);

/* NULL at the end. It lasts until endpoint_stream_drop. */
static inline const struct bundle_reader *
endpoint_stream_first(const struct endpoint_stream *stream)
{
    return stream->readers.count ? stream->readers.items[0] : NULL;
}

/* How many endpoints the reader's current one still stands for. */
static inline int64_t bundle_reader_repeats(const struct bundle_reader *reader)
{
    bool is_repeated = reader->endpoint.state == ENDPOINT_REPEATED;
    return is_repeated ? reader->endpoint.bytes - reader->repeats_taken : 1;
}

/* `count` is at most that many. */
void endpoint_stream_drop(struct endpoint_stream *stream, int64_t count);
void endpoint_stream_free(struct endpoint_stream *stream);

#endif
