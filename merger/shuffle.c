#include "merger/shuffle.h"

#include <stddef.h>
#include <string.h>

enum { MIN_ROUND_BYTES = 16 << 10 };

struct addressed {
    uint64_t distance; /* so that the workers do not all start with the same one */
    uint8_t record[SHUFFLE_MAX_RECORD_SIZE];
};

struct shuffle shuffle_start(struct team *team, struct sorter_setup setup)
{
    struct sorter_setup leaving = setup;
    leaving.record_size += offsetof(struct addressed, record);
    leaving.key_words = 1;
    return (struct shuffle){team, sorter_start(leaving), sorter_start(setup)};
}

void shuffle_add(struct shuffle *shuffle, uint32_t worker, const void *record)
{
    const struct team *team = shuffle->team;
    if (worker == team->worker) {
        sorter_add(&shuffle->arrived, record);
        return;
    }
    struct addressed addressed;
    addressed.distance = (worker + team->workers - team->worker) % team->workers;
    memcpy(addressed.record, record, shuffle->arrived.setup.record_size);
    sorter_add(&shuffle->leaving, &addressed);
}

void shuffle_deliver(struct shuffle *shuffle)
{
    struct team *team = shuffle->team;
    size_t size = shuffle->arrived.setup.record_size;
    /* Everyone may be sending to one worker. */
    size_t budget = MAX(shuffle->arrived.setup.memory_bytes / 4 / team->workers, MIN_ROUND_BYTES);
    byte_vec received = {0};
    sorter_sort(&shuffle->leaving);
    while (!team_all(team, !sorter_first(&shuffle->leaving))) {
        parcel_vec outgoing = {0};
        const uint64_t *distance;
        for (size_t sent = 0; sent < budget && (distance = sorter_first(&shuffle->leaving));
             sent += size) {
            uint32_t worker = (uint32_t)((team->worker + *distance) % team->workers);
            bytes_put(parcel_for(&outgoing, worker), distance + 1, size);
            sorter_drop(&shuffle->leaving);
        }
        received.count = 0;
        team_exchange(team, &outgoing, &received);
        for (size_t at = 0; at + size <= received.count; at += size)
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
