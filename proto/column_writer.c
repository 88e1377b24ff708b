#include "proto/column_writer.h"

#include "base/memory.h"

#include <string.h>

enum { SHAPE_FIELD = 5, FRAMES_FIELD = 9, MAX_FIELD_HEAD = 8 };

static uint8_t *put_field_head(uint8_t *out, uint32_t field, size_t size)
{
    return varint_put(varint_put(out, field << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED), size);
}

/* Where a field's contents go until their size is known. */
static uint8_t *open_field(byte_vec *out, size_t count)
{
    bool has_room = VEC_RESERVE(*out, out->count + MAX_FIELD_HEAD + count * VARINT_MAX_BYTES);
    return has_room ? out->items + out->count + MAX_FIELD_HEAD : NULL;
}

static void close_field(byte_vec *out, uint32_t field, const uint8_t *end)
{
    const uint8_t *contents = out->items + out->count + MAX_FIELD_HEAD;
    size_t size = (size_t)(end - contents);
    uint8_t *place = put_field_head(out->items + out->count, field, size);
    memmove(place, contents, size);
    out->count = (size_t)(place - out->items) + size;
}

ALWAYS_INLINE uint8_t *put_number(uint8_t *out, cell value, bool is_signed)
{
    return varint_put(out, is_signed ? zigzag_encode((int64_t)value) : value);
}

/* A sparse column, or with `leader` one beside it. Without `rows`, the cells are of one row after
 * another. */
static void put_sparse_column(byte_vec *bytes, const ProtobufCFieldDescriptor *column,
                              const cell *cells, const cell *leader, const cell *rows,
                              size_t stride, size_t count)
{
    bool is_beside = cells != leader, varies = !is_beside;
    uint8_t *start = open_field(bytes, 2 * count), *out = start, *after_first = NULL;
    cell first = 0;
    for (size_t i = 0, next_row = 0; out && i < count; i++) {
        size_t row = rows ? rows[i * stride] : i;
        if (leader[i * stride] == (cell)UNKNOWN)
            continue;
        if (!is_beside)
            out = varint_put(out, row - next_row);
        out = varint_put(out, cells[i * stride]);
        next_row = row + 1;
        if (!after_first) {
            after_first = out;
            first = cells[i * stride];
        }
        varies |= cells[i * stride] != first;
    }
    if (after_first)
        close_field(bytes, column->id, varies ? out : after_first);
}

ALWAYS_INLINE uint8_t *put_numbers(uint8_t *out, enum coding coding, bool is_signed,
                                   const cell *cells, size_t stride, size_t count)
{
    cell previous = 0;
    for (size_t i = 0; i < count; i++) {
        const cell *at = cells + i * stride;
        out = put_number(out, coding == CODING_LEAD ? at[-1] - *at : *at - previous, is_signed);
        previous = coding == CODING_GAP ? column_end_of(at) : coding == CODING_DELTA ? *at : 0;
    }
    return out;
}

/* By hand, since protobuf-c goes over each value three times. */
static void put_column(byte_vec *bytes, const ProtobufCFieldDescriptor *column, const cell *cells,
                       size_t stride, size_t count)
{
    size_t alike = 1;
    while (alike < count && cells[alike * stride] == cells[0])
        alike++;
    bool is_by_shape = column->id >= FIRST_SHAPE_FIELD;
    enum coding coding = column_coding(column);
    if (!count ||
        (alike == count && cells[0] == (cell)UNKNOWN && (coding == CODING_PLAIN || !is_by_shape)))
        return;
    uint8_t *out = open_field(bytes, count);
    bool is_signed = column->type == PROTOBUF_C_TYPE_SINT64;
    if (!out)
        return;
    if (column->type == PROTOBUF_C_TYPE_DOUBLE) {
        for (size_t i = 0; i < count; i++)
            out = mempcpy(out, &cells[i * stride], sizeof *cells);
    } else if (is_by_shape) { /* coded before the shapes were told apart */
        out = put_numbers(out, CODING_PLAIN, is_signed, cells, stride, alike == count ? 1 : count);
    } else if (coding == CODING_PLAIN) {
        out = put_numbers(out, CODING_PLAIN, is_signed, cells, stride, count);
    } else if (coding == CODING_DELTA) {
        out = put_numbers(out, CODING_DELTA, is_signed, cells, stride, count);
    } else if (coding == CODING_GAP) {
        out = put_numbers(out, CODING_GAP, is_signed, cells, stride, count);
    } else {
        out = put_numbers(out, CODING_LEAD, is_signed, cells, stride, count);
    }
    close_field(bytes, column->id, out);
}

static void encode(struct column_encoder *encoder, enum block_kind kind, size_t first, size_t end,
                   const cell *cells, const cell *rows, size_t stride, size_t count)
{
    const ProtobufCMessageDescriptor *type = columns_field(kind)->descriptor;
    const cell *leader = cells;
    for (size_t i = first; i < end && count && cells; i++) {
        const ProtobufCFieldDescriptor *column = &type->fields[i];
        enum coding coding = column_coding(column);
        if (coding == CODING_SPARSE)
            leader = cells + i - first;
        if (coding >= CODING_SPARSE)
            put_sparse_column(&encoder->columns, column, cells + i - first, leader, rows, stride,
                              count);
        else
            put_column(&encoder->columns, column, cells + i - first, stride, count);
    }
}

void columns_encode(struct column_encoder *encoder, enum block_kind kind, size_t first, size_t end,
                    const cell *cells, size_t stride, size_t count)
{
    encode(encoder, kind, first, end, cells, NULL, stride, count);
}

void columns_encode_sparse(struct column_encoder *encoder, enum block_kind kind, size_t first,
                           size_t end, const cell *entries, size_t count)
{
    if (count)
        encode(encoder, kind, first, end, entries + 1, entries, 1 + end - first, count);
}

/* Shapes are numbered in the order in which they first appear. */
static void put_shape_numbers(byte_vec *bytes, const struct shapes *shapes, size_t count)
{
    uint8_t *out = shapes->count ? open_field(bytes, count) : NULL;
    if (!out)
        return;
    uint16_t last_rows[BLOCK_MAX_ROWS];
    for (size_t row = 0, seen = 0; row < count; row++) {
        unsigned number = shapes->of_row[row];
        unsigned back = number < seen ? (unsigned)row - last_rows[number] : 0,
                 is_long = back >= 0x80;
        seen += number == seen;
        last_rows[number] = (uint16_t)row;
        out[0] = (uint8_t)(back | is_long << 7);
        out[1] = (uint8_t)(back >> 7);
        out += 1 + is_long;
    }
    close_field(bytes, SHAPE_FIELD, out);
}

static bool put_head(byte_vec *out, uint32_t field, size_t size)
{
    uint8_t head[MAX_FIELD_HEAD];
    return bytes_put(out, head, (size_t)(put_field_head(head, field, size) - head));
}

static bool put_packet(byte_vec *out, const byte_vec *front, struct cursor rest)
{
    uint8_t head[MAX_FIELD_HEAD];
    size_t rest_size = (size_t)(rest.end - rest.at), size = front->count + rest_size;
    size_t packet_size =
        size + (size_t)(put_field_head(head, SYSPROF__PACKET__CONTENT_BLOCK, size) - head);
    return put_head(out, PACKET_FIELD, packet_size) &&
           put_head(out, SYSPROF__PACKET__CONTENT_BLOCK, size) &&
           bytes_put(out, front->items, front->count) && bytes_put(out, rest.at, rest_size);
}

bool columns_put_encoded(byte_vec *out, const struct column_encoder *encoder, Sysprof__Block block,
                         enum block_kind kind, size_t count)
{
    PROTO_SET(block, rows, (uint32_t)count);
    byte_vec front = {0};
    size_t head_size = sysprof__block__get_packed_size(&block);
    if (!VEC_RESERVE(front, head_size))
        return false;
    front.count = sysprof__block__pack(&block, front.items);
    put_shape_numbers(&front, &encoder->shapes, count);
    put_head(&front, kind, encoder->columns.count);

    bool done =
        put_packet(out, &front, cursor_over(encoder->columns.items, encoder->columns.count));
    VEC_FREE(front);
    return done;
}

bool columns_put_with_frames(byte_vec *out, struct cursor packet, const uint32_t *frames,
                             size_t count)
{
    enum { TAGS_AND_LENGTHS = 4 };
    for (int i = 0; i < TAGS_AND_LENGTHS; i++)
        cursor_number(&packet);
    byte_vec front = {0};
    uint8_t *end = open_field(&front, count);
    for (size_t i = 0; end && i < count; i++)
        end = varint_put(end, frames[i]);
    if (end)
        close_field(&front, FRAMES_FIELD, end);
    bool done = end && put_packet(out, &front, packet);
    VEC_FREE(front);
    return done;
}

ALWAYS_INLINE void number_shapes(struct shapes *shapes, const cell *cells, size_t stride,
                                 size_t width, size_t count)
{
    shapes_clear(shapes);
    for (size_t row = 0; row < count; row++)
        shapes->of_row[row] = shapes_number(shapes, cells + row * stride, width);
}

/* In place, so that a shape is a pattern of differences. */
static void code_shape_column(enum coding coding, cell *cells, size_t stride, size_t count)
{
    cell previous = 0;
    for (size_t i = 0; coding != CODING_PLAIN && i < count; i++) {
        cell *at = cells + i * stride, value = *at;
        *at = coding == CODING_LEAD ? at[-1] - value : value - previous;
        previous = value;
    }
}

bool columns_put(byte_vec *out, struct column_encoder *encoder, Sysprof__Block block,
                 enum block_kind kind, void *rows, size_t count)
{
    enum { MESSAGE_SHAPE_WIDTH = 9 };
    const ProtobufCMessageDescriptor *type = columns_field(kind)->descriptor;
    struct shapes *shapes = &encoder->shapes;
    size_t width = type->n_fields, first = 0;
    while (first < width && type->fields[first].id < FIRST_SHAPE_FIELD)
        first++;
    encoder->columns.count = shapes->count = 0;
    columns_encode(encoder, kind, 0, first, rows, width, count);
    for (size_t i = width; i-- > first;)
        code_shape_column(column_coding(&type->fields[i]), (cell *)rows + i, width, count);
    if (width - first == MESSAGE_SHAPE_WIDTH) /* the common case, unrolled */
        number_shapes(shapes, (const cell *)rows + first, width, MESSAGE_SHAPE_WIDTH, count);
    else if (first < width)
        number_shapes(shapes, (const cell *)rows + first, width, width - first, count);
    columns_encode(encoder, kind, first, width, shapes->cells.items, width - first, shapes->count);
    return columns_put_encoded(out, encoder, block, kind, count);
}

void column_encoder_free(struct column_encoder *encoder)
{
    if (!encoder)
        return;
    VEC_FREE(encoder->columns);
    VEC_FREE(encoder->shapes.cells);
    memory_free(encoder);
}
