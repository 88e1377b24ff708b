/* Sends records to the workers that own them, where they come out sorted. */
#ifndef SYSPROF_MERGER_SHUFFLE_H
#define SYSPROF_MERGER_SHUFFLE_H

#include "merger/sorter.h"
#include "merger/team.h"

enum { SHUFFLE_MAX_RECORD_SIZE = (SORTER_MAX_WORDS - 1) * sizeof(record_word) };

struct shuffle {
    struct team *team;
    struct sorter leaving; /* each record follows its distance to its worker */
    struct sorter arrived;
};

struct shuffle shuffle_start(struct team *team, struct sorter_setup setup);
void shuffle_add(struct shuffle *shuffle, uint32_t worker, const void *record);

/* All workers call this. Then read `arrived`. */
void shuffle_deliver(struct shuffle *shuffle);

void shuffle_free(struct shuffle *shuffle);

#endif
