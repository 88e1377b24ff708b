#include "spool/slots.h"

#include <string.h>

static bool another_is_opening(const struct slot_ring *ring, const struct slot *slot)
{
    VEC_EACH (other, ring->slots)
        if (other != slot && other->is_opening)
            return true;
    return false;
}

struct slot *slot_ring_choose(struct slot_ring *ring, uint64_t position)
{
    size_t count = ring->slots.count;
    if (count && ring->slots.items[ring->newest].position == position)
        return &ring->slots.items[ring->newest];
    size_t next = count ? (ring->newest + 1) % count : 0;
    /* Without an opening, nothing that follows could be read. */
    if (count < ring->wanted || !count || !another_is_opening(ring, &ring->slots.items[next])) {
        if (!VEC_RESERVE(ring->slots, count + 1))
            return NULL;
        next = count ? ring->newest + 1 : 0;
        memmove(ring->slots.items + next + 1, ring->slots.items + next,
                (count - next) * sizeof(struct slot));
        ring->slots.items[next] = (struct slot){0};
        ring->slots.count++;
    }
    struct slot *slot = &ring->slots.items[ring->newest = next];
    slot->position = position;
    slot->used = 0;
    slot->is_opening = false;
    return slot;
}
