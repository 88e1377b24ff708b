#include "merger/shuffle.h"

enum { MIN_ROUND_BYTES = 4 << 10, MAX_ROUND_BYTES = 4 << 20 };

struct shuffle shuffle_start(struct team *team, struct sorter_setup setup)
{
    struct sorter_setup leaving = setup;
    leaving.record_size += sizeof(record_word);
    leaving.key_words = 1;
    return (struct shuffle){team, sorter_start(leaving), sorter_start(setup)};
}

static void fill_parcels(struct shuffle *shuffle, size_t budget, parcel_vec *outgoing)
{
    const struct team *team = shuffle->team;
    const record_word *distance;
    for (size_t sent = 0; sent < budget && (distance = sorter_first(&shuffle->leaving));) {
        size_t size = sorter_record_size(&shuffle->arrived.setup, distance + 1);
        uint32_t worker = (uint32_t)((team->worker + *distance) % team->workers);
        bytes_put(parcel_for(outgoing, worker), distance + 1, size);
        sorter_drop(&shuffle->leaving);
        sent += size;
    }
}

void shuffle_deliver(struct shuffle *shuffle)
{
    struct team *team = shuffle->team;
    const struct sorter_setup *setup = &shuffle->arrived.setup;
    /* Everyone may be sending to one worker. */
    size_t budget =
        MAX(MIN(setup->memory_bytes / 4 / team->workers, MAX_ROUND_BYTES), MIN_ROUND_BYTES);
    byte_vec received = {0};
    sorter_sort(&shuffle->leaving);
    while (!team_all(team, !sorter_first(&shuffle->leaving))) {
        parcel_vec outgoing = {0};
        fill_parcels(shuffle, budget, &outgoing);
        received.count = 0;
        team_exchange(team, &outgoing, &received);
        for (size_t at = 0; at < received.count;
             at += sorter_record_size(setup, received.items + at))
            sorter_add(&shuffle->arrived, received.items + at);
    }
    VEC_FREE(received);
    sorter_free(&shuffle->leaving);
    sorter_sort(&shuffle->arrived);
}

void shuffle_free(struct shuffle *shuffle)
{
    sorter_free(&shuffle->leaving);
    sorter_free(&shuffle->arrived);
}
