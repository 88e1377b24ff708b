/* Sorts any number of records in bounded memory, through a scratch file if need be. */
#ifndef SYSPROF_MERGER_SORTER_H
#define SYSPROF_MERGER_SORTER_H

#include "base/bytes.h"
#include "base/log.h"
#include "merger/heap.h"

/* A record is a struct that starts with its key: unsigned 64-bit words, most significant first. */
struct sorter_setup {
    size_t record_size, key_words;
    size_t memory_bytes;
    const char *scratch_directory;
    struct failure *failure;
};

struct sorted_run {
    const struct sorter *sorter;
    uint64_t offset, end; /* of what is left in the file */
    uint8_t *buffer, *at, *filled;
};

struct sorter {
    struct sorter_setup setup;
    byte_vec records;
    size_t position; /* of reading, while everything fits in memory */
    int fd;
    VEC(struct sorted_run) runs;
    size_t run_buffer_size;
    heap_vec heap;
};

struct sorter sorter_start(struct sorter_setup setup);
void sorter_add(struct sorter *sorter, const void *record);

/* Ends adding. */
void sorter_sort(struct sorter *sorter);

/* The least record, or NULL. It lasts until sorter_drop. */
const void *sorter_first(const struct sorter *sorter);
void sorter_drop(struct sorter *sorter);

void sorter_free(struct sorter *sorter);

#endif
