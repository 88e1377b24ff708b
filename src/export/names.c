#include "export/names.h"

#include "base/hash.h"
#include "base/memory.h"

#include <string.h>

static uint32_t add(struct names *names, uint64_t key, const void *data, size_t size)
{
    void *copy = memory_resize(NULL, size, 1);
    if (!copy || !VEC_PUSH(names->items, copy)) {
        free(copy);
        return 0;
    }
    memcpy(copy, data, size);
    map_put(&names->numbers, key, names->items.count);
    return (uint32_t)names->items.count;
}

uint32_t names_add(struct names *names, const char *text)
{
    if (!text)
        return 0;
    uint64_t key = hash_add_text(0, text), number = map_get(&names->numbers, key);
    return number ? (uint32_t)number : add(names, key, text, strlen(text) + 1);
}

uint32_t names_add_list(struct names *names, const uint32_t *list)
{
    uint64_t key = 0;
    for (size_t i = 0; i <= list[0]; i++)
        key = hash_add(key, list[i]);
    uint64_t number = map_get(&names->numbers, key);
    return number ? (uint32_t)number : add(names, key, list, (list[0] + (size_t)1) * sizeof *list);
}

void names_free(struct names *names)
{
    VEC_EACH (item, names->items)
        free(*item);
    VEC_FREE(names->items);
    map_free(&names->numbers);
}
