#include "proto/columns.h"

#include "base/memory.h"

#include <string.h>

enum { FIRST_SHAPE_FIELD = 16, SHAPE_FIELD = 5, FRAMES_FIELD = 9, MAX_FIELD_HEAD = 8 };

#define MEMBER(type, message, offset) (*(type *)((char *)(message) + (offset)))

static const ProtobufCFieldDescriptor *field_of(enum block_kind kind)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(&sysprof__block__descriptor, kind);
    return kind > BLOCK_GROUPS ? field : NULL;
}

size_t columns_row_size(enum block_kind kind)
{
    const ProtobufCFieldDescriptor *field = field_of(kind);
    return field ? ((const ProtobufCMessageDescriptor *)field->descriptor)->n_fields * sizeof(cell)
                 : 0;
}

static bool has_suffix(const ProtobufCFieldDescriptor *column, const char *wanted)
{
    const char *suffix = strrchr(column->name, '_');
    return suffix && strcmp(suffix, wanted) == 0;
}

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

/* Without `rows`, the cells are of one row after another. */
static void put_sparse_column(byte_vec *bytes, const ProtobufCFieldDescriptor *column,
                              const cell *cells, const cell *rows, size_t stride, size_t count)
{
    uint8_t *start = open_field(bytes, 2 * count), *out = start;
    for (size_t i = 0, next_row = 0; out && i < count; i++) {
        size_t row = rows ? rows[i * stride] : i;
        if (cells[i * stride] == (cell)UNKNOWN)
            continue;
        out = varint_put(out, zigzag_encode((int64_t)(row - next_row)));
        out = varint_put(out, zigzag_encode((int64_t)cells[i * stride]));
        next_row = row + 1;
    }
    if (out != start)
        close_field(bytes, column->id, out);
}

/* By hand, since protobuf-c goes over each value three times. */
static void put_column(byte_vec *bytes, const ProtobufCFieldDescriptor *column, const cell *cells,
                       size_t stride, size_t count)
{
    size_t known = 0;
    while (known < count && cells[known * stride] == (cell)UNKNOWN)
        known++;
    uint8_t *out = known < count ? open_field(bytes, count) : NULL;
    if (!out)
        return;
    const cell delta_mask = has_suffix(column, "_delta") ? UINT64_MAX : 0;
    if (column->type == PROTOBUF_C_TYPE_DOUBLE) {
        for (size_t i = 0; i < count; i++)
            out = mempcpy(out, &cells[i * stride], sizeof *cells);
    } else {
        for (cell i = 0, previous = 0; i < count; i++) {
            cell value = cells[i * stride];
            out = varint_put(out, zigzag_encode((int64_t)(value - previous)));
            previous = value & delta_mask;
        }
    }
    close_field(bytes, column->id, out);
}

void columns_encode(struct column_encoder *encoder, enum block_kind kind, size_t first, size_t end,
                    const cell *cells, size_t stride, size_t count)
{
    const ProtobufCMessageDescriptor *type = field_of(kind)->descriptor;
    for (size_t i = first; i < end && cells; i++) {
        const ProtobufCFieldDescriptor *column = &type->fields[i];
        if (has_suffix(column, "_sparse"))
            put_sparse_column(&encoder->columns, column, cells + i - first, NULL, stride, count);
        else
            put_column(&encoder->columns, column, cells + i - first, stride, count);
    }
}

void columns_encode_sparse(struct column_encoder *encoder, enum block_kind kind, size_t first,
                           size_t end, const cell *entries, size_t count)
{
    const ProtobufCMessageDescriptor *type = field_of(kind)->descriptor;
    for (size_t i = first; i < end && count; i++)
        put_sparse_column(&encoder->columns, &type->fields[i], entries + 1 + i - first, entries,
                          1 + end - first, count);
}

static void put_shape_numbers(byte_vec *bytes, const struct shapes *shapes, size_t count)
{
    uint8_t *out = shapes->count ? open_field(bytes, count) : NULL;
    if (!out)
        return;
    for (size_t row = 0; row < count; row++) {
        unsigned number = shapes->of_row[row], is_long = number >= 0x80;
        out[0] = (uint8_t)(number | is_long << 7);
        out[1] = (uint8_t)(number >> 7);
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

bool columns_put(byte_vec *out, struct column_encoder *encoder, Sysprof__Block block,
                 enum block_kind kind, const void *rows, size_t count)
{
    enum { MESSAGE_SHAPE_WIDTH = 7 };
    const ProtobufCMessageDescriptor *type = field_of(kind)->descriptor;
    struct shapes *shapes = &encoder->shapes;
    size_t width = type->n_fields, first = 0;
    while (first < width && type->fields[first].id < FIRST_SHAPE_FIELD)
        first++;
    encoder->columns.count = shapes->count = 0;
    columns_encode(encoder, kind, 0, first, rows, width, count);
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
    free(encoder);
}

enum spreading { SPREAD_NOTHING, SPREAD_PLAIN, SPREAD_DELTAS, SPREAD_SHAPES, SPREAD_PAIRS };

struct column {
    const cell *values;
    size_t length;
    enum spreading spreading;
};

/* False if it does not fit the block. */
static bool find_column(const Sysprof__Block *block, const ProtobufCMessage *columns, size_t place,
                        size_t shapes_needed, struct column *column)
{
    const ProtobufCFieldDescriptor *field = &columns->descriptor->fields[place];
    *column = (struct column){MEMBER(cell *, columns, field->offset),
                              MEMBER(size_t, columns, field->quantifier_offset), SPREAD_NOTHING};
    if (!column->length)
        return true;
    if (field->id >= FIRST_SHAPE_FIELD) {
        column->spreading = SPREAD_SHAPES;
        return block->n_shape == block->rows && column->length >= shapes_needed;
    }
    column->spreading = has_suffix(field, "_sparse")  ? SPREAD_PAIRS
                        : has_suffix(field, "_delta") ? SPREAD_DELTAS
                                                      : SPREAD_PLAIN;
    return column->spreading == SPREAD_PAIRS ? column->length % 2 == 0
                                             : column->length == block->rows;
}

static void spread_rows(struct column column, const uint32_t *shapes, cell *cells, size_t stride,
                        size_t first, size_t end)
{
    if (column.spreading == SPREAD_SHAPES) {
        for (size_t row = first; row < end; row++)
            cells[row * stride] = column.values[shapes[row]];
    } else if (column.spreading == SPREAD_PLAIN) {
        for (size_t row = first; row < end; row++)
            cells[row * stride] = column.values[row];
    } else if (column.spreading == SPREAD_DELTAS) {
        cell sum = first ? cells[(first - 1) * stride] : 0;
        for (size_t row = first; row < end; row++)
            cells[row * stride] = sum += column.values[row];
    }
}

static bool spread_pairs(struct column column, cell *cells, size_t stride, size_t rows)
{
    for (size_t i = 0, row = 0; i + 1 < column.length; i += 2, row++) {
        if (column.values[i] >= rows - row)
            return false;
        row += column.values[i];
        cells[row * stride] = column.values[i + 1];
    }
    return true;
}

static bool spread_columns(const Sysprof__Block *block, const ProtobufCMessage *message,
                           cell *cells)
{
    enum { MAX_WIDTH = 32, CACHED_ROWS = 128 };
    struct column columns[MAX_WIDTH];
    size_t width = MIN(message->descriptor->n_fields, MAX_WIDTH), shapes_needed = 0;
    for (size_t row = 0; row < block->n_shape; row++)
        shapes_needed = MAX(shapes_needed, (size_t)block->shape[row] + 1);
    for (size_t i = 0; i < width; i++)
        if (!find_column(block, message, i, shapes_needed, &columns[i]))
            return false;
    for (size_t first = 0; first < block->rows; first += CACHED_ROWS) {
        size_t end = MIN(first + CACHED_ROWS, block->rows);
        memset(cells + first * width, 0xff, (end - first) * width * sizeof *cells); /* UNKNOWN */
        for (size_t i = 0; i < width; i++)
            spread_rows(columns[i], block->shape, cells + i, width, first, end);
    }
    for (size_t i = 0; i < width; i++)
        if (columns[i].spreading == SPREAD_PAIRS &&
            !spread_pairs(columns[i], cells + i, width, block->rows))
            return false;
    return true;
}

bool columns_take(const Sysprof__Block *block, enum block_kind kind, byte_vec *rows)
{
    const ProtobufCFieldDescriptor *field = field_of(kind);
    const ProtobufCMessage *columns = NULL;
    if (field)
        memcpy(&columns, (const char *)block + field->offset, sizeof(void *));
    size_t size = block->rows * columns_row_size(kind);
    if (!columns || block->rows > BLOCK_MAX_ROWS || !VEC_RESERVE(*rows, size))
        return false;
    rows->count = size;
    return spread_columns(block, columns, (cell *)rows->items);
}
