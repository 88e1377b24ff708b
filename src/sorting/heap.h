/* A binary heap of pointers, least first. */
#ifndef SYSPROF_SORTING_HEAP_H
#define SYSPROF_SORTING_HEAP_H

#include "base/macros.h"
#include "base/vec.h"

typedef VEC(void *) heap_vec;
typedef bool heap_order(const void *left, const void *right);

/* After the first item has changed. */
ALWAYS_INLINE void heap_sink_first(heap_vec *heap, heap_order *comes_before)
{
    for (size_t at = 0, child; (child = 2 * at + 1) < heap->count; at = child) {
        child +=
            child + 1 < heap->count && comes_before(heap->items[child + 1], heap->items[child]);
        void *item = heap->items[at];
        if (!comes_before(heap->items[child], item))
            return;
        heap->items[at] = heap->items[child];
        heap->items[child] = item;
    }
}

ALWAYS_INLINE void heap_remove_first(heap_vec *heap, heap_order *comes_before)
{
    heap->items[0] = heap->items[--heap->count];
    heap_sink_first(heap, comes_before);
}

ALWAYS_INLINE bool heap_add(heap_vec *heap, void *item, heap_order *comes_before)
{
    if (!VEC_PUSH(*heap, item))
        return false;
    size_t at = heap->count - 1;
    for (; at && comes_before(item, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = item;
    return true;
}

#endif
