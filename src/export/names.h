/* Gives each distinct text, or list of numbers, a number from 1. Zeroed is empty. */
#ifndef SYSPROF_EXPORT_NAMES_H
#define SYSPROF_EXPORT_NAMES_H

#include "base/bytes.h"
#include "base/map.h"

struct names {
    VEC(void *) items;
    struct map numbers;
};

/* 0 for NULL, or if memory runs out. */
uint32_t names_add(struct names *names, const char *text);

/* The list is its length, and then that many numbers. */
uint32_t names_add_list(struct names *names, const uint32_t *list);

static inline const char *names_text(const struct names *names, uint64_t number)
{
    return number && number <= names->items.count ? names->items.items[number - 1] : "";
}

static inline const uint32_t *names_list(const struct names *names, uint64_t number)
{
    static const uint32_t empty;
    return number && number <= names->items.count ? names->items.items[number - 1] : &empty;
}

void names_free(struct names *names);

#endif
