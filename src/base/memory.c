#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static atomic_bool ran_out;

static void *checked(void *block)
{
    if (!block)
        ran_out = true;
    return block;
}

void *memory_zeroed(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *memory_resize(void *block, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        return checked(NULL);
    return checked(realloc(block, total ? total : 1));
}

char *memory_copy_text(const char *text)
{
    return checked(strdup(text));
}

bool memory_ran_out(void)
{
    return ran_out;
}

void *memory_map(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}
