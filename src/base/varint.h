/* Protobuf's base-128 integers. */
#ifndef SYSPROF_BASE_VARINT_H
#define SYSPROF_BASE_VARINT_H

#include <stdint.h>

enum { VARINT_MAX_BYTES = 10 };

static inline uint8_t *varint_put(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline uint64_t zigzag_encode(int64_t value)
{
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline int64_t zigzag_decode(uint64_t value)
{
    return (int64_t)((value >> 1) ^ -(value & 1));
}

#endif
