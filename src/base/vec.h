/* Growing arrays. Zeroed is empty. */
#ifndef SYSPROF_BASE_VEC_H
#define SYSPROF_BASE_VEC_H

#include "base/memory.h"

#include <stdbool.h>
#include <stdlib.h>

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* Room for `wanted` items in all; false when out of memory. */
#define VEC_RESERVE(vec, wanted)                                                                   \
    (((vec).items && (wanted) <= (vec).capacity) ||                                                \
     vec_grow(&(vec).items, &(vec).capacity, (wanted), sizeof(__typeof__(*(vec).items))))

/* Appends a value; false when out of memory. */
#define VEC_PUSH(vec, ...)                                                                         \
    __extension__({                                                                                \
        bool has_room = VEC_RESERVE(vec, (vec).count + 1);                                         \
        if (has_room) {                                                                            \
            (vec).items[(vec).count] = (__VA_ARGS__);                                              \
            (vec).count++;                                                                         \
        }                                                                                          \
        has_room;                                                                                  \
    })

#define VEC_EACH(item, vec)                                                                        \
    for (__typeof__(*(vec).items) *(item) = (vec).items;                                           \
         (item) && (item) < (vec).items + (vec).count; (item)++)

/* The item at a position that counts from 1, as kept in a map. NULL for 0. */
#define VEC_AT(vec, position)                                                                      \
    __extension__({                                                                                \
        size_t vec_index = (size_t)(position)-1;                                                   \
        vec_index < (vec).count ? &(vec).items[vec_index] : NULL;                                  \
    })

#define VEC_LAST(vec) ((vec).items[(vec).count - 1])

#define VEC_SORT(vec, compare)                                                                     \
    ((vec).items ? qsort((vec).items, (vec).count, sizeof(__typeof__(*(vec).items)), (compare))    \
                 : (void)0)

#define VEC_FREE(vec)                                                                              \
    (memory_free((vec).items), (vec).items = NULL, (vec).count = (vec).capacity = 0)

bool vec_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size);

#endif
