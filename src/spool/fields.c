#include "spool/fields.h"

#include <string.h>

enum { MAX_TEXT_BYTES = 4096 };

size_t spool_field_size(const struct spool_field *field)
{
    uint8_t scratch[VARINT_MAX_BYTES];
    size_t text = field->text ? strnlen(field->text, MAX_TEXT_BYTES) : 0;
    size_t head = (size_t)(varint_put(scratch, field->text ? text : field->number) - scratch);
    return field->text ? head + text + 1 : head;
}

uint8_t *spool_field_put(uint8_t *out, const struct spool_field *field)
{
    if (!field->text)
        return varint_put(out, field->number);
    size_t length = strnlen(field->text, MAX_TEXT_BYTES);
    out = mempcpy(varint_put(out, length), field->text, length);
    *out++ = '\0';
    return out;
}
