#include "base/intern.h"

#include "base/crc32c.h"
#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct copy {
    struct copy *next;
    size_t size;
    char bytes[];
};

enum { BUCKETS = 512 };
static struct copy *_Atomic buckets[BUCKETS];

const void *intern_bytes(const void *data, size_t size)
{
    if (!size)
        return "";
    struct copy *_Atomic *bucket = &buckets[crc32c(0, data, size) % BUCKETS];
    for (const struct copy *copy = *bucket; copy; copy = copy->next)
        if (copy->size == size && memcmp(copy->bytes, data, size) == 0)
            return copy->bytes;
    struct copy *copy = memory_zeroed(1, sizeof *copy + size + 1);
    if (!copy)
        return NULL;
    copy->size = size;
    memcpy(copy->bytes, data, size);
    while (!atomic_compare_exchange_weak(bucket, &copy->next, copy))
        ;
    return copy->bytes;
}

const char *intern_text(const char *text)
{
    return intern_bytes(text, strlen(text));
}

void intern_forget_all(void)
{
    for (size_t i = 0; i < BUCKETS; i++) {
        for (struct copy *copy = atomic_exchange(&buckets[i], NULL), *next; copy; copy = next) {
            next = copy->next;
            memory_free(copy);
        }
    }
}
