#include "proto/columns.h"

#include <string.h>

enum coding column_coding(const ProtobufCFieldDescriptor *column)
{
    static const char *const suffixes[] = {[CODING_DELTA] = "_delta",
                                           [CODING_GAP] = "_gap",
                                           [CODING_LEAD] = "_lead",
                                           [CODING_SPARSE] = "_sparse",
                                           [CODING_BESIDE] = "_beside"};
    const char *suffix = strrchr(column->name, '_');
    for (enum coding coding = CODING_DELTA; suffix && coding < COUNT_OF(suffixes); coding++)
        if (strcmp(suffix, suffixes[coding]) == 0)
            return coding;
    return CODING_PLAIN;
}

const ProtobufCFieldDescriptor *columns_field(enum block_kind kind)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(&sysprof__block__descriptor, kind);
    return kind > BLOCK_GROUPS ? field : NULL;
}

size_t columns_row_size(enum block_kind kind)
{
    const ProtobufCFieldDescriptor *field = columns_field(kind);
    return field ? ((const ProtobufCMessageDescriptor *)field->descriptor)->n_fields * sizeof(cell)
                 : 0;
}
