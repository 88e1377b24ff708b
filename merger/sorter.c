#include "merger/sorter.h"

#include "base/file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MIN_RECORDS_A_READ = 8 };

struct sorter sorter_start(struct sorter_setup setup)
{
    return (struct sorter){.setup = setup, .fd = -1};
}

static int compare_records(const void *left, const void *right, void *setup)
{
    const uint64_t *ours = left, *theirs = right;
    for (size_t i = 0; i < ((const struct sorter_setup *)setup)->key_words; i++)
        if (ours[i] != theirs[i])
            return ours[i] < theirs[i] ? -1 : 1;
    return 0;
}

static void sort_memory(struct sorter *sorter)
{
    size_t size = sorter->setup.record_size;
    if (sorter->records.count)
        qsort_r(sorter->records.items, sorter->records.count / size, size, compare_records,
                &sorter->setup);
}

static void fail_on_scratch(const struct sorter *sorter)
{
    fail(sorter->setup.failure, "cannot use a scratch file in %s: %s",
         sorter->setup.scratch_directory, strerror(errno));
}

static void spill(struct sorter *sorter)
{
    uint64_t offset = sorter->runs.count ? VEC_LAST(sorter->runs).end : 0;
    if (sorter->fd < 0)
        sorter->fd = file_open_scratch(sorter->setup.scratch_directory);
    sort_memory(sorter);
    if (sorter->fd < 0 ||
        !file_write_at(sorter->fd, sorter->records.items, sorter->records.count, offset))
        fail_on_scratch(sorter);
    else
        VEC_PUSH(sorter->runs,
                 (struct sorted_run){.offset = offset, .end = offset + sorter->records.count});
    sorter->records.count = 0;
}

void sorter_add(struct sorter *sorter, const void *record)
{
    size_t size = sorter->setup.record_size;
    /* Half, because the vector doubles, and qsort needs room too. */
    if (sorter->records.count + size > sorter->setup.memory_bytes / 2)
        spill(sorter);
    bytes_put(&sorter->records, record, size);
}

static bool refill(struct sorted_run *run)
{
    size_t size = MIN(run->sorter->run_buffer_size, run->end - run->offset);
    if (size && !file_read_at(run->sorter->fd, run->buffer, size, run->offset)) {
        fail_on_scratch(run->sorter);
        return false;
    }
    run->offset += size;
    run->at = run->buffer;
    run->filled = run->buffer + size;
    return size > 0;
}

static bool run_comes_before(const void *left, const void *right)
{
    const struct sorted_run *ours = left, *theirs = right;
    return compare_records(ours->at, theirs->at, (void *)&ours->sorter->setup) < 0;
}

void sorter_sort(struct sorter *sorter)
{
    if (!sorter->runs.count) {
        sort_memory(sorter);
        return;
    }
    spill(sorter);
    size_t size = sorter->setup.record_size, runs = sorter->runs.count;
    sorter->run_buffer_size =
        MAX(sorter->records.capacity / runs / size, MIN_RECORDS_A_READ) * size;
    if (!VEC_RESERVE(sorter->records, runs * sorter->run_buffer_size))
        return;
    for (size_t i = 0; i < runs; i++) {
        struct sorted_run *run = &sorter->runs.items[i];
        run->sorter = sorter;
        run->buffer = sorter->records.items + i * sorter->run_buffer_size;
        if (refill(run))
            heap_add(&sorter->heap, run, run_comes_before);
    }
}

const void *sorter_first(const struct sorter *sorter)
{
    if (sorter->heap.count)
        return ((const struct sorted_run *)sorter->heap.items[0])->at;
    return sorter->position < sorter->records.count ? sorter->records.items + sorter->position
                                                    : NULL;
}

void sorter_drop(struct sorter *sorter)
{
    if (!sorter->heap.count) {
        sorter->position += sorter->setup.record_size;
        return;
    }
    struct sorted_run *run = sorter->heap.items[0];
    run->at += sorter->setup.record_size;
    if (run->at < run->filled || refill(run))
        heap_sink_first(&sorter->heap, run_comes_before);
    else
        heap_remove_first(&sorter->heap, run_comes_before);
}

void sorter_free(struct sorter *sorter)
{
    if (sorter->fd >= 0)
        close(sorter->fd);
    VEC_FREE(sorter->records);
    VEC_FREE(sorter->runs);
    VEC_FREE(sorter->heap);
    *sorter = sorter_start(sorter->setup);
}
