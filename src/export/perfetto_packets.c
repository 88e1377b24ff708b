#include "export/perfetto_packets.h"

#include <endian.h>

enum { WIRE_FIXED = 1, WIRE_SIZED = 2, STATE_IS_CLEARED = 1 };

void field_put_fixed(byte_vec *message, unsigned field, const void *eight_bytes)
{
    uint64_t bits;
    memcpy(&bits, eight_bytes, sizeof bits);
    bits = htole64(bits);
    bytes_put_number(message, field << 3 | WIRE_FIXED);
    bytes_put(message, &bits, sizeof bits);
}

static void put_sized(byte_vec *message, unsigned field, const void *data, size_t size)
{
    bytes_put_number(message, field << 3 | WIRE_SIZED);
    bytes_put_number(message, size);
    if (size)
        bytes_put(message, data, size);
}

void field_put_text(byte_vec *message, unsigned field, const char *text)
{
    put_sized(message, field, text, strlen(text));
}

void field_put_message(byte_vec *message, unsigned field, byte_vec *inner)
{
    put_sized(message, field, inner->items, inner->count);
    inner->count = 0;
}

void packets_put(struct packets *packets, unsigned field, byte_vec *content, int64_t time_ns)
{
    uint8_t head[4 * VARINT_MAX_BYTES], *end = head;
    if (time_ns != UNKNOWN) {
        *end++ = PACKET_TIMESTAMP << 3;
        end = varint_put(end, (uint64_t)time_ns);
    }
    *end++ = PACKET_SEQUENCE << 3;
    *end++ = 1;
    if (UNLIKELY(!packets->has_begun)) {
        *end++ = PACKET_FLAGS << 3;
        *end++ = STATE_IS_CLEARED;
        packets->has_begun = true;
    }
    end = varint_put(varint_put(end, field << 3 | WIRE_SIZED), content->count);
    uint8_t *out = (uint8_t *)packets->out->at;
    *out++ = 1 << 3 | WIRE_SIZED;
    out = varint_put(out, (size_t)(end - head) + content->count);
    memcpy(out, head, sizeof head);
    output_advance(packets->out, (char *)out + (end - head));
    output_put(packets->out, content->items, content->count);
    content->count = 0;
}

static bool is_new(struct packets *packets, enum interned kind, uint64_t number)
{
    uint64_t key = number << 5 | kind;
    if (map_get(&packets->interned, key))
        return false;
    return map_put(&packets->interned, key, 1);
}

static void put_entry(struct packets *packets, enum interned kind, uint64_t number)
{
    field_put_number(&packets->inner, 1, number);
    field_put_message(&packets->outer, kind, &packets->inner);
    packets_put(packets, PACKET_INTERNED, &packets->outer, UNKNOWN);
}

uint32_t packets_intern(struct packets *packets, enum interned kind, uint32_t text)
{
    if (is_new(packets, kind, text)) {
        field_put_text(&packets->inner, 2, names_text(&packets->walk->texts, text));
        put_entry(packets, kind, text);
    }
    return text;
}

uint32_t packets_intern_source(struct packets *packets, uint32_t site)
{
    enum { SOURCE_FILE = 2, SOURCE_FUNCTION, SOURCE_LINE };
    const Sysprof__Site *place = packets->walk->export->set->sites.items[site];
    if (!is_new(packets, INTERNED_SOURCE, site))
        return site + 1;
    if (place->file)
        field_put_text(&packets->inner, SOURCE_FILE, place->file);
    if (place->function)
        field_put_text(&packets->inner, SOURCE_FUNCTION, place->function);
    if (place->has_line)
        field_put_number(&packets->inner, SOURCE_LINE, place->line);
    put_entry(packets, INTERNED_SOURCE, site + 1);
    return site + 1;
}

/* One for each function of a module, so that a flame graph adds up its lines. */
static uint64_t intern_frame(struct packets *packets, const char *function, const char *module)
{
    enum { MAPPING_PATH = 7, FRAME_FUNCTION = 2, FRAME_MAPPING };
    uint32_t name =
        packets_intern(packets, INTERNED_FUNCTION,
                       names_add(&packets->walk->texts, function ? function : "(unknown)"));
    uint32_t path =
        packets_intern(packets, INTERNED_PATH,
                       names_add(&packets->walk->texts, module ? module + (*module == '/') : ""));
    if (is_new(packets, INTERNED_MAPPING, path)) {
        field_put_number(&packets->inner, MAPPING_PATH, path);
        put_entry(packets, INTERNED_MAPPING, path);
    }
    uint64_t frame = (uint64_t)path << 28 | name;
    if (is_new(packets, INTERNED_FRAME, frame)) {
        field_put_number(&packets->inner, FRAME_FUNCTION, name);
        field_put_number(&packets->inner, FRAME_MAPPING, path);
        put_entry(packets, INTERNED_FRAME, frame);
    }
    return frame;
}

uint32_t packets_intern_stack(struct packets *packets, uint32_t stack)
{
    enum { STACK_FRAME = 2 };
    const uint32_t *sites = names_list(&packets->walk->stacks, stack);
    byte_vec frames = {0};
    if (!is_new(packets, INTERNED_STACK, stack))
        return stack + 1;
    for (uint32_t i = sites[0]; i > 0; i--) {
        const Sysprof__Site *site = packets->walk->export->set->sites.items[sites[i]];
        for (size_t outer = site->n_inlined_in; outer > 0; outer--)
            field_put_number(
                &frames, STACK_FRAME,
                intern_frame(packets, site->inlined_in[outer - 1]->function, site->module));
        field_put_number(&frames, STACK_FRAME, intern_frame(packets, site->function, site->module));
    }
    if (!sites[0])
        field_put_number(&frames, STACK_FRAME, intern_frame(packets, NULL, NULL));
    if (frames.count)
        bytes_put(&packets->inner, frames.items, frames.count);
    put_entry(packets, INTERNED_STACK, stack + 1);
    VEC_FREE(frames);
    return stack + 1;
}

void packets_free(struct packets *packets)
{
    VEC_FREE(packets->event);
    VEC_FREE(packets->outer);
    VEC_FREE(packets->inner);
    map_free(&packets->interned);
}
