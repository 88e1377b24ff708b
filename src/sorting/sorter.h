/* Sorts any number of records in bounded memory, through a scratch file if need be. Records with
 * equal keys keep their order. */
#ifndef SYSPROF_SORTING_SORTER_H
#define SYSPROF_SORTING_SORTER_H

#include "base/bytes.h"
#include "base/log.h"
#include "sorting/heap.h"
#include "sorting/radix_sort.h"

enum { SORTER_MAX_WORDS = 16, SORTER_MAX_PAYLOAD = 512 };

/* A record is a struct of whole 64-bit words. It starts with its key, which is unsigned and has
 * its most significant word first. */
struct sorter_setup {
    size_t record_size, key_words;
    bool has_payload; /* the struct's last word is the number of bytes that follow it */
    size_t memory_bytes;
    const char *scratch_directory;
    struct failure *failure;
};

struct run_extent {
    uint64_t offset, end;
};

struct sorter {
    struct sorter_setup setup;
    record_word *words; /* the records of the run that is being made */
    size_t used_words, room_words, count;
    uint64_t total; /* once it is sorted: of all runs */
    VEC(struct sort_item) items;
    const struct sort_item *next, *end; /* while everything fits in memory */
    int fd;
    VEC(struct run_extent) runs;
    heap_vec readers;
    const void *first;
};

struct sorter sorter_start(struct sorter_setup setup);

/* With its payload, in whole words. */
static inline size_t sorter_record_size(const struct sorter_setup *setup, const void *record)
{
    const record_word *end = (const record_word *)record + setup->record_size / sizeof *end;
    return setup->record_size + (setup->has_payload ? (end[-1] + 7) / 8 * 8 : 0);
}

bool sorter_make_room(struct sorter *sorter, size_t words);

/* Adds a record of this size, for the caller to fill in. NULL if there is no memory. */
static inline void *sorter_place(struct sorter *sorter, size_t size)
{
    size_t words = size / sizeof(record_word);
    if (UNLIKELY(sorter->used_words + words > sorter->room_words) &&
        !sorter_make_room(sorter, words))
        return NULL;
    sorter->count++;
    sorter->used_words += words;
    return sorter->words + sorter->used_words - words;
}

void sorter_add(struct sorter *sorter, const void *record);

/* Ends adding. */
void sorter_sort(struct sorter *sorter);

/* The least record, or NULL. It lasts until sorter_drop. */
static inline const void *sorter_first(const struct sorter *sorter)
{
    return sorter->first;
}

void sorter_drop_from_run(struct sorter *sorter);

static inline void sorter_drop(struct sorter *sorter)
{
    if (sorter->readers.count)
        sorter_drop_from_run(sorter);
    else
        sorter->first = ++sorter->next < sorter->end ? sorter->next->record : NULL;
}

/* Empties it for another use, and keeps its memory. */
void sorter_clear(struct sorter *sorter);
void sorter_free(struct sorter *sorter);

#endif
