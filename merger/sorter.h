/* Sorts any number of records in bounded memory, through a scratch file if need be. */
#ifndef SYSPROF_MERGER_SORTER_H
#define SYSPROF_MERGER_SORTER_H

#include "base/bytes.h"
#include "base/log.h"
#include "merger/heap.h"

enum { SORTER_MAX_WORDS = 16 };

typedef uint64_t __attribute__((may_alias)) record_word;

/* A record is a struct of whole 64-bit words. It starts with its key, which is unsigned and has
 * its most significant word first. */
struct sorter_setup {
    size_t record_size, key_words;
    size_t memory_bytes;
    const char *scratch_directory;
    struct failure *failure;
};

/* In the file, each word is a varint: its difference from the same word of the record before. */
struct sorted_run {
    uint64_t record[SORTER_MAX_WORDS];
    size_t key_words;
    uint64_t offset, end; /* of what is left in the file */
    uint8_t *buffer;
    struct cursor unread;
};

struct sorter {
    struct sorter_setup setup;
    VEC(uint64_t) words;
    VEC(const record_word *) order; /* and room, to sort in */
    size_t position;                /* in `order`, while everything fits in memory */
    int fd;
    VEC(struct sorted_run) runs;
    size_t run_buffer_size;
    heap_vec heap;
    const void *first;
};

struct sorter sorter_start(struct sorter_setup setup);
void sorter_add(struct sorter *sorter, const void *record);

/* Ends adding. */
void sorter_sort(struct sorter *sorter);

/* The least record, or NULL. It lasts until sorter_drop. */
static inline const void *sorter_first(const struct sorter *sorter)
{
    return sorter->first;
}

void sorter_drop(struct sorter *sorter);
void sorter_free(struct sorter *sorter);

#endif
