#include "merger/handles.h"

static struct handle_entry *entry_at(struct handles *handles, uint64_t position)
{
    return VEC_AT(handles->entries, position);
}

void handles_add(struct handles *handles, uint64_t handle, const struct operation *operation)
{
    uint32_t position = handles->first_free;
    if (position)
        handles->first_free = entry_at(handles, position)->next;
    else if (VEC_RESERVE(handles->entries, handles->entries.count + 1))
        position = (uint32_t)++handles->entries.count;
    if (!position)
        return;
    *entry_at(handles, position) = (struct handle_entry){*operation, 0, position};

    struct handle_entry *first = entry_at(handles, map_get(&handles->first, handle));
    if (first) {
        handles->entries.items[first->last - 1].next = position;
        first->last = position;
    } else {
        map_put(&handles->first, handle, position);
    }
}

struct operation *handles_find(struct handles *handles, uint64_t handle)
{
    struct handle_entry *first = entry_at(handles, map_get(&handles->first, handle));
    return first ? &first->operation : NULL;
}

void handles_remove(struct handles *handles, uint64_t handle)
{
    uint64_t position = map_get(&handles->first, handle);
    struct handle_entry *first = entry_at(handles, position);
    if (!first)
        return;
    if (first->next) {
        entry_at(handles, first->next)->last = first->last;
        map_put(&handles->first, handle, first->next);
    } else {
        map_remove(&handles->first, handle);
    }
    first->operation.is_active = false;
    first->next = handles->first_free;
    handles->first_free = (uint32_t)position;
}

void handles_free(struct handles *handles)
{
    VEC_FREE(handles->entries);
    map_free(&handles->first);
}
