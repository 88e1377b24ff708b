/* A hash table from integers to integers. Zeroed is empty. */
#ifndef SYSPROF_BASE_MAP_H
#define SYSPROF_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_slot {
    uint64_t key;
    uint64_t value; /* 0 marks an empty slot, so 0 cannot be stored */
};

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

/* 0 if the key is absent. */
uint64_t map_get(const struct map *map, uint64_t key);
bool map_put(struct map *map, uint64_t key, uint64_t value);
void map_remove(struct map *map, uint64_t key);

/* Counts one more of `key`, and returns how many came before. */
uint64_t map_count(struct map *map, uint64_t key);

void map_clear(struct map *map);
void map_free(struct map *map);

#endif
