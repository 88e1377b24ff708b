/* Written here because the preloaded library may link nothing but libc. */
#include "base/crc32c.h"

#include <pthread.h>
#include <string.h>

static uint32_t table[256];

static void fill_table(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc & 1 ? (crc >> 1) ^ 0x82f63b78U : crc >> 1;
        table[byte] = crc;
    }
}

uint32_t crc32c_portable(uint32_t crc, const void *data, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    const uint8_t *bytes = data;
    crc = ~crc;
    for (size_t i = 0; i < size; i++)
        crc = table[(crc ^ bytes[i]) & 0xff] ^ (crc >> 8);
    return ~crc;
}

#if defined(__x86_64__)
#include <nmmintrin.h>
#define WITH_CRC_INSTRUCTIONS __attribute__((target("sse4.2")))
#define CPU_HAS_CRC __builtin_cpu_supports("sse4.2")
#define CRC_WORD(crc, word) ((uint32_t)_mm_crc32_u64(crc, word))
#else
#include <arm_acle.h>
#include <sys/auxv.h>
#define WITH_CRC_INSTRUCTIONS __attribute__((target("+crc")))
#define CPU_HAS_CRC (getauxval(AT_HWCAP) & HWCAP_CRC32)
#define CRC_WORD(crc, word) __crc32cd(crc, word)
#endif

WITH_CRC_INSTRUCTIONS static uint32_t crc_of_words(uint32_t crc, const uint8_t *bytes, size_t size)
{
    crc = ~crc;
    for (size_t i = 0; i < size; i += 8) {
        uint64_t word;
        memcpy(&word, bytes + i, sizeof word);
        crc = CRC_WORD(crc, word);
    }
    return ~crc;
}

uint32_t crc32c(uint32_t crc, const void *data, size_t size)
{
    if (size < 8 || !CPU_HAS_CRC)
        return crc32c_portable(crc, data, size);
    size_t whole = size - size % 8;
    return crc32c_portable(crc_of_words(crc, data, whole), (const uint8_t *)data + whole, size % 8);
}
