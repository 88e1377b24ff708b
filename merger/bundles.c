#include "merger/bundles.h"

#include "base/memory.h"

#include <string.h>

enum { BUNDLE_BITS = 8, MAX_PACKED_BYTES = 15 * VARINT_MAX_BYTES };

/* Below the order's step, these bits say which fields follow. The others are as before. */
enum { NEW_BYTES = 1, NEW_CONTEXT = 2, NEW_ENDING = 4, NEW_TAG = 8, FLAG_BITS = 4 };

struct open_bundle {
    struct endpoint last;
    uint64_t first_order;
    size_t size; /* 0 while it is unused */
    uint8_t payload[SORTER_MAX_PAYLOAD];
};

static void send_bundle(struct bundler *bundler, const struct open_bundle *open)
{
    struct shuffle *shuffle = bundler->shuffle;
    size_t padded = (open->size + 7) / 8 * 8;
    uint32_t worker = team_owner(shuffle->team, channel_to(&open->last.channel), bundler->ranks);
    struct bundle *bundle = shuffle_place(shuffle, worker, sizeof *bundle + padded);
    if (!bundle)
        return;
    *bundle = (struct bundle){open->last.channel, open->first_order, bundler->clock, open->size};
    memcpy(bundle + 1, open->payload, padded);
}

static void restart_bundle(struct bundler *bundler, struct open_bundle *open,
                           const struct endpoint *first)
{
    if (open->size)
        send_bundle(bundler, open);
    else
        VEC_PUSH(bundler->used, open);
    static const struct endpoint zeros;
    open->last = zeros;
    open->last.channel = first->channel;
    open->last.order = open->first_order = first->order;
    open->size = 0;
}

/* A channel has two places to choose from, and otherwise takes the first from its owner. */
static struct open_bundle *bundle_for(const struct bundler *bundler, const struct channel *channel)
{
    uint64_t mixed = channel->to_and_from + (channel->comm << 20) + channel->tag * 0x10001001U;
    size_t place = mixed * 0x9e3779b97f4a7c15U >> (64 - BUNDLE_BITS);
    struct open_bundle *first = &bundler->bundles[place], *second = &bundler->bundles[place ^ 1];
    if (!first->size || channels_match(&first->last.channel, channel))
        return first;
    return !second->size || channels_match(&second->last.channel, channel) ? second : first;
}

ALWAYS_INLINE uint8_t *put_step(uint8_t *out, int64_t *last, int64_t value)
{
    out = varint_put(out, zigzag_encode((int64_t)((uint64_t)value - (uint64_t)*last)));
    *last = value;
    return out;
}

ALWAYS_INLINE void take_step(const uint8_t **in, int64_t *last)
{
    *last = (int64_t)((uint64_t)*last + (uint64_t)zigzag_decode(varint_take(in)));
}

static uint8_t *put_context(uint8_t *out, struct endpoint *last, const struct endpoint *endpoint)
{
    out = varint_put(out, last->site_key = endpoint->site_key);
    out = varint_put(out, last->done_site_key = endpoint->done_site_key);
    out = varint_put(out, zigzag_encode(last->post_thread = endpoint->post_thread));
    out = varint_put(out, zigzag_encode(last->done_thread = endpoint->done_thread));
    out = varint_put(out, zigzag_encode(last->waiting_thread = endpoint->waiting_thread));
    return varint_put(out, last->state = endpoint->state);
}

static void take_context(const uint8_t **in, struct endpoint *endpoint)
{
    endpoint->site_key = varint_take(in);
    endpoint->done_site_key = varint_take(in);
    endpoint->post_thread = (int32_t)zigzag_decode(varint_take(in));
    endpoint->done_thread = (int32_t)zigzag_decode(varint_take(in));
    endpoint->waiting_thread = (int32_t)zigzag_decode(varint_take(in));
    endpoint->state = (enum endpoint_state)varint_take(in);
}

static uint8_t *pack(uint8_t *out, struct endpoint *last, const struct endpoint *endpoint)
{
    bool same_context = last->site_key == endpoint->site_key &&
                        last->done_site_key == endpoint->done_site_key &&
                        !((last->post_thread ^ endpoint->post_thread) |
                          (last->done_thread ^ endpoint->done_thread) |
                          (last->waiting_thread ^ endpoint->waiting_thread) |
                          (int32_t)(last->state ^ endpoint->state));
    bool same_ending =
        last->done_id == endpoint->done_id && last->wait_begin_ns == endpoint->wait_begin_ns &&
        last->span_ns == endpoint->span_ns && last->polling_rows == endpoint->polling_rows;
    unsigned flags = (last->bytes == endpoint->bytes ? 0 : NEW_BYTES) |
                     (same_context ? 0 : NEW_CONTEXT) | (same_ending ? 0 : NEW_ENDING) |
                     (last->tag == endpoint->tag ? 0 : NEW_TAG);
    out = varint_put(out, (endpoint->order - last->order) << FLAG_BITS | flags);
    last->order = endpoint->order;
    out = put_step(out, &last->post_id, endpoint->post_id);
    out = put_step(out, &last->time_ns, endpoint->time_ns);
    if (flags & NEW_BYTES)
        out = put_step(out, &last->bytes, endpoint->bytes);
    if (flags & NEW_TAG)
        out = put_step(out, &last->tag, endpoint->tag);
    if (flags & NEW_ENDING) {
        out = put_step(out, &last->done_id, endpoint->done_id);
        out = put_step(out, &last->wait_begin_ns, endpoint->wait_begin_ns);
        out = put_step(out, &last->span_ns, endpoint->span_ns);
        out = put_step(out, &last->polling_rows, endpoint->polling_rows);
    }
    return flags & NEW_CONTEXT ? put_context(out, last, endpoint) : out;
}

static void unpack(struct bundle_reader *reader)
{
    struct endpoint *endpoint = &reader->endpoint;
    const uint8_t *in = reader->at;
    uint64_t head = varint_take(&in);
    endpoint->order += head >> FLAG_BITS;
    take_step(&in, &endpoint->post_id);
    take_step(&in, &endpoint->time_ns);
    if (head & NEW_BYTES)
        take_step(&in, &endpoint->bytes);
    if (head & NEW_TAG)
        take_step(&in, &endpoint->tag);
    if (head & NEW_ENDING) {
        take_step(&in, &endpoint->done_id);
        take_step(&in, &endpoint->wait_begin_ns);
        take_step(&in, &endpoint->span_ns);
        take_step(&in, &endpoint->polling_rows);
    }
    if (head & NEW_CONTEXT)
        take_context(&in, endpoint);
    reader->at = in;
}

void bundler_add(struct bundler *bundler, const struct endpoint *endpoint)
{
    if (UNLIKELY(!bundler->bundles) &&
        !(bundler->bundles = memory_zeroed(1 << BUNDLE_BITS, sizeof *bundler->bundles)))
        return;
    struct open_bundle *open = bundle_for(bundler, &endpoint->channel);
    if (!open->size || open->size + MAX_PACKED_BYTES > sizeof open->payload ||
        endpoint->order < open->last.order ||
        !channels_match(&open->last.channel, &endpoint->channel))
        restart_bundle(bundler, open, endpoint);
    open->size = (size_t)(pack(open->payload + open->size, &open->last, endpoint) - open->payload);
}

void bundler_flush(struct bundler *bundler)
{
    VEC_EACH (open, bundler->used) {
        send_bundle(bundler, *open);
        (*open)->size = 0;
    }
    bundler->used.count = 0;
}

void bundler_free(struct bundler *bundler)
{
    memory_free(bundler->bundles);
    bundler->bundles = NULL;
    VEC_FREE(bundler->used);
}

/* Open readers are all of one channel. */
static inline bool comes_before(const void *left, const void *right)
{
    return ((const struct bundle_reader *)left)->endpoint.order <
           ((const struct bundle_reader *)right)->endpoint.order;
}

static void open_bundle(struct endpoint_stream *stream, const struct bundle *bundle)
{
    static const struct endpoint zeros;
    struct bundle_reader *reader =
        stream->spare ? stream->spare : memory_resize(NULL, 1, sizeof *reader);
    stream->spare = NULL;
    if (!reader)
        return;
    reader->endpoint = zeros;
    reader->endpoint.channel = bundle->channel;
    reader->endpoint.order = bundle->first_order;
    reader->clock = (uint32_t)bundle->clock;
    reader->repeats_taken = 0;
    reader->at = reader->payload;
    reader->end = mempcpy(reader->payload, bundle + 1, bundle->payload_size);
    unpack(reader);
    if (!heap_add(&stream->readers, reader, comes_before))
        memory_free(reader);
}

static void open_due_bundles(struct endpoint_stream *stream)
{
    stream->next_bundle_order = UINT64_MAX;
    for (const struct bundle *bundle; (bundle = sorter_first(stream->bundles));
         sorter_drop(stream->bundles)) {
        const struct bundle_reader *first = endpoint_stream_first(stream);
        if (first && !channels_match(&first->endpoint.channel, &bundle->channel))
            return;
        if (first && first->endpoint.order <= bundle->first_order) {
            stream->next_bundle_order = bundle->first_order;
            return;
        }
        open_bundle(stream, bundle);
    }
}

struct endpoint_stream endpoint_stream_start(struct sorter *bundles)
{
    struct endpoint_stream stream = {.bundles = bundles};
    open_due_bundles(&stream);
    return stream;
}

void endpoint_stream_drop(struct endpoint_stream *stream, int64_t count)
{
    struct bundle_reader *reader = stream->readers.items[0];
    if (UNLIKELY(count < bundle_reader_repeats(reader))) {
        reader->repeats_taken += count;
        return;
    }
    reader->repeats_taken = 0;
    if (reader->at < reader->end) {
        unpack(reader);
        heap_sink_first(&stream->readers, comes_before);
    } else {
        heap_remove_first(&stream->readers, comes_before);
        memory_free(stream->spare);
        stream->spare = reader;
    }
    const struct bundle_reader *first = endpoint_stream_first(stream);
    if (!first || first->endpoint.order > stream->next_bundle_order)
        open_due_bundles(stream);
}

void endpoint_stream_free(struct endpoint_stream *stream)
{
    VEC_EACH (reader, stream->readers)
        memory_free(*reader);
    VEC_FREE(stream->readers);
    memory_free(stream->spare);
}
