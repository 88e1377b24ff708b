/* The fields of sized records, as they are written. */
#ifndef SYSPROF_SPOOL_FIELDS_H
#define SYSPROF_SPOOL_FIELDS_H

#include "base/varint.h"

#include <stddef.h>

/* One field of a sized record: a text, or else a number. */
struct spool_field {
    uint64_t number;
    const char *text;
};
#define FIELD_NUMBER(value) ((struct spool_field){.number = (uint64_t)(value)})
#define FIELD_SIGNED(value) ((struct spool_field){.number = zigzag_encode(value)})
#define FIELD_TEXT(value) ((struct spool_field){.text = (value)})
#define SPOOL_FIELDS(...)                                                                          \
    (const struct spool_field[]){__VA_ARGS__},                                                     \
        sizeof((const struct spool_field[]){__VA_ARGS__}) / sizeof(struct spool_field)

size_t spool_field_size(const struct spool_field *field);
uint8_t *spool_field_put(uint8_t *out, const struct spool_field *field);

#endif
