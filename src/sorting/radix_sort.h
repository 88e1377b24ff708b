/* Sorts pointers to records by their keys, keeping equal ones in their order. */
#ifndef SYSPROF_SORTING_RADIX_SORT_H
#define SYSPROF_SORTING_RADIX_SORT_H

#include <stddef.h>
#include <stdint.h>

typedef uint64_t __attribute__((may_alias)) record_word;

struct sort_item {
    uint64_t digits;
    const record_word *record;
};

/* A key is unsigned, with its most significant word first. `spare` is as large as `items`.
 * Returns the one of the two that holds the result. */
struct sort_item *radix_sort(struct sort_item *items, struct sort_item *spare, size_t count,
                             size_t key_words);

#endif
