#include "proto/columns.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/memory.h"

#include <string.h>

enum { FIRST_SHAPE_FIELD = 16 };

/* Also carries the bits of a double. */
typedef uint64_t __attribute__((may_alias)) cell;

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

static bool is_delta(const ProtobufCFieldDescriptor *column)
{
    const char *suffix = strrchr(column->name, '_');
    return suffix && strcmp(suffix, "_delta") == 0;
}

struct encoding {
    const cell *rows;
    size_t count, width;
    uint32_t *shape_of_row, *row_of_shape;
    size_t shapes;
};

/* Rows have one shape if they agree from column `first` on. */
static void find_shapes(struct encoding *encoding, size_t first)
{
    struct map known = {0};
    size_t width = encoding->width, size = (width - first) * sizeof(cell);
    for (size_t row = 0; row < encoding->count; row++) {
        const cell *cells = encoding->rows + row * width;
        uint64_t hash = 0;
        for (size_t i = first; i < width; i++)
            hash = hash * 0x100000001b3U + cells[i];
        uint64_t shape = map_get(&known, hash);
        if (!shape ||
            memcmp(cells + first,
                   encoding->rows + encoding->row_of_shape[shape - 1] * width + first, size) != 0) {
            encoding->row_of_shape[encoding->shapes] = (uint32_t)row;
            shape = ++encoding->shapes;
            map_put(&known, hash, shape);
        }
        encoding->shape_of_row[row] = (uint32_t)shape - 1;
    }
    map_free(&known);
}

/* Returns the column's length. */
static size_t fill_column(const struct encoding *encoding, const ProtobufCFieldDescriptor *column,
                          size_t place, cell *values)
{
    bool for_shapes = column->id >= FIRST_SHAPE_FIELD;
    size_t length = for_shapes ? encoding->shapes : encoding->count;
    cell previous = 0, common_bits = UINT64_MAX, delta_mask = is_delta(column) ? UINT64_MAX : 0;
    for (size_t i = 0; i < length; i++) {
        size_t row = for_shapes ? encoding->row_of_shape[i] : i;
        cell value = encoding->rows[row * encoding->width + place];
        values[i] = value - (previous & delta_mask);
        previous = value;
        common_bits &= value;
    }
    return common_bits == (cell)UNKNOWN ? 0 : length;
}

bool columns_put(byte_vec *out, Sysprof__Block block, enum block_kind kind, const void *rows,
                 size_t count)
{
    const ProtobufCFieldDescriptor *field = field_of(kind);
    const ProtobufCMessageDescriptor *type = field->descriptor;
    size_t width = type->n_fields, first_shape = 0;
    while (first_shape < width && type->fields[first_shape].id < FIRST_SHAPE_FIELD)
        first_shape++;

    ProtobufCMessage *columns = memory_zeroed(1, type->sizeof_message);
    cell *values = memory_resize(NULL, count * width, sizeof *values);
    uint32_t *shapes = memory_zeroed(2 * count, sizeof *shapes);
    bool done = columns && values && shapes;
    if (done) {
        struct encoding encoding = {rows, count, width, shapes, shapes + count, 0};
        protobuf_c_message_init(type, columns);
        if (first_shape < width) {
            find_shapes(&encoding, first_shape);
            block.shape = shapes;
            block.n_shape = count;
        }
        for (size_t i = 0; i < width; i++) {
            const ProtobufCFieldDescriptor *column = &type->fields[i];
            MEMBER(cell *, columns, column->offset) = values + i * count;
            MEMBER(size_t, columns, column->quantifier_offset) =
                fill_column(&encoding, column, i, values + i * count);
        }
        PROTO_SET(block, rows, (uint32_t)count);
        memcpy((char *)&block + field->offset, &columns, sizeof(void *));
        done = packet_put(out, &block);
    }
    free(columns);
    free(values);
    free(shapes);
    return done;
}

static bool spread_column(const Sysprof__Block *block, const ProtobufCMessage *columns,
                          size_t place, cell *rows)
{
    const ProtobufCFieldDescriptor *column = &columns->descriptor->fields[place];
    const cell *values = MEMBER(cell *, columns, column->offset);
    size_t length = MEMBER(size_t, columns, column->quantifier_offset);
    size_t width = columns->descriptor->n_fields;
    bool for_shapes = column->id >= FIRST_SHAPE_FIELD;
    if (length && (for_shapes ? block->n_shape : length) != block->rows)
        return false;

    cell previous = 0, delta_mask = is_delta(column) ? UINT64_MAX : 0;
    for (size_t row = 0; row < block->rows; row++) {
        size_t at = for_shapes && length ? block->shape[row] : row;
        if (length && at >= length)
            return false;
        previous = length ? values[at] + (previous & delta_mask) : (cell)UNKNOWN;
        rows[row * width + place] = previous;
    }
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
    for (size_t i = 0; i < columns->descriptor->n_fields; i++)
        if (!spread_column(block, columns, i, (cell *)rows->items))
            return false;
    return true;
}
