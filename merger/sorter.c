#include "merger/sorter.h"

#include "base/file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_PACKED_BYTES = SORTER_MAX_WORDS * VARINT_MAX_BYTES,
    MIN_READ_BYTES = 4 * MAX_PACKED_BYTES,
    WRITE_BYTES = 16 << 10,
    INSERTION_LIMIT = 8,
    /* Runs start small enough for the cache, and grow as there get to be many. */
    CACHED_BYTES = 1 << 20,
    RUNS_A_DOUBLING = 256,
};

struct sorter sorter_start(struct sorter_setup setup)
{
    return (struct sorter){.setup = setup, .fd = -1};
}

static size_t width_of(const struct sorter *sorter)
{
    return sorter->setup.record_size / sizeof(record_word);
}

ALWAYS_INLINE bool is_less(const record_word *left, const record_word *right, size_t key_words)
{
    size_t i = 0;
    while (i + 1 < key_words && left[i] == right[i])
        i++;
    return left[i] < right[i];
}

/* A merge sort, because records come rank by rank: most halves are in order already. */
static void sort_pointers(const record_word **items, size_t count, const record_word **spare,
                          size_t key_words)
{
    if (count <= INSERTION_LIMIT) {
        for (size_t i = 1, at; i < count; i++) {
            const record_word *item = items[i];
            for (at = i; at && is_less(item, items[at - 1], key_words); at--)
                items[at] = items[at - 1];
            items[at] = item;
        }
        return;
    }
    size_t half = count / 2;
    sort_pointers(items, half, spare, key_words);
    sort_pointers(items + half, count - half, spare, key_words);
    if (!is_less(items[half], items[half - 1], key_words))
        return;
    memcpy(spare, items, half * sizeof *items);
    for (size_t left = 0, right = half, out = 0; left < half;)
        items[out++] = right < count && is_less(items[right], spare[left], key_words)
                           ? items[right++]
                           : spare[left++];
}

static void sort_memory(struct sorter *sorter)
{
    size_t width = width_of(sorter), count = sorter->words.count / width;
    sorter->order.count = VEC_RESERVE(sorter->order, count + count / 2) ? count : 0;
    for (size_t i = 0; i < sorter->order.count; i++)
        sorter->order.items[i] = sorter->words.items + i * width;
    if (sorter->order.count)
        sort_pointers(sorter->order.items, count, sorter->order.items + count,
                      sorter->setup.key_words);
}

static bool fail_on_scratch(const struct sorter *sorter)
{
    return fail(sorter->setup.failure, "cannot use a scratch file in %s: %s",
                sorter->setup.scratch_directory, strerror(errno));
}

static bool write_run(const struct sorter *sorter, struct sorted_run *run)
{
    static const uint64_t zeros[SORTER_MAX_WORDS];
    uint8_t packed[WRITE_BYTES], *out = packed;
    const record_word *previous = zeros;
    size_t width = width_of(sorter);
    for (size_t i = 0; i < sorter->order.count; i++) {
        const record_word *record = sorter->order.items[i];
        for (size_t word = 0; word < width; word++)
            out = varint_put(out, zigzag_encode((int64_t)(record[word] - previous[word])));
        previous = record;
        size_t size = (size_t)(out - packed);
        if (size + MAX_PACKED_BYTES <= sizeof packed && i + 1 < sorter->order.count)
            continue;
        if (!file_write_at(sorter->fd, packed, size, run->end))
            return false;
        run->end += size;
        out = packed;
    }
    return true;
}

static void spill(struct sorter *sorter)
{
    struct sorted_run run = {.key_words = sorter->setup.key_words};
    run.offset = run.end = sorter->runs.count ? VEC_LAST(sorter->runs).end : 0;
    if (sorter->fd < 0)
        sorter->fd = file_open_scratch(sorter->setup.scratch_directory);
    sort_memory(sorter);
    if (sorter->fd < 0 || !write_run(sorter, &run))
        fail_on_scratch(sorter);
    else
        VEC_PUSH(sorter->runs, run);
    sorter->words.count = sorter->order.count = 0;
}

void sorter_add(struct sorter *sorter, const void *record)
{
    /* At most half of the memory, because the vectors double. */
    size_t limit = (size_t)CACHED_BYTES << MIN(sorter->runs.count / RUNS_A_DOUBLING, 24);
    size_t width = width_of(sorter);
    if ((sorter->words.count + width) * sizeof(record_word) >
        MIN(limit, sorter->setup.memory_bytes / 2))
        spill(sorter);
    if (!VEC_RESERVE(sorter->words, sorter->words.count + width))
        return;
    record_word *out = sorter->words.items + sorter->words.count;
    for (size_t word = 0; word < width; word++)
        out[word] = ((const record_word *)record)[word];
    sorter->words.count += width;
}

static bool read_record(const struct sorter *sorter, struct sorted_run *run)
{
    size_t left = (size_t)(run->unread.end - run->unread.at);
    if (left < MAX_PACKED_BYTES && run->offset < run->end) {
        size_t size = MIN(sorter->run_buffer_size - left, run->end - run->offset);
        memmove(run->buffer, run->unread.at, left);
        if (!file_read_at(sorter->fd, run->buffer + left, size, run->offset))
            return fail_on_scratch(sorter);
        run->offset += size;
        run->unread = cursor_over(run->buffer, left + size);
    }
    struct cursor in = run->unread;
    for (size_t word = 0, width = width_of(sorter); word < width; word++)
        run->record[word] += (uint64_t)cursor_signed(&in);
    run->unread = in;
    return !in.bad;
}

static bool run_comes_before(const void *left, const void *right)
{
    const struct sorted_run *ours = left, *theirs = right;
    return is_less(ours->record, theirs->record, ours->key_words);
}

static void find_first(struct sorter *sorter)
{
    if (sorter->heap.count)
        sorter->first = ((const struct sorted_run *)sorter->heap.items[0])->record;
    else
        sorter->first =
            sorter->position < sorter->order.count ? sorter->order.items[sorter->position] : NULL;
}

static void open_runs(struct sorter *sorter)
{
    size_t runs = sorter->runs.count;
    size_t size = MAX(MIN(sorter->setup.memory_bytes / 2 / runs, WRITE_BYTES), MIN_READ_BYTES);
    VEC_FREE(sorter->order);
    VEC_FREE(sorter->words);
    if (!VEC_RESERVE(sorter->words, runs * size / sizeof(record_word) + 1))
        return;
    sorter->run_buffer_size = size;
    for (size_t i = 0; i < runs; i++) {
        struct sorted_run *run = &sorter->runs.items[i];
        run->buffer = (uint8_t *)sorter->words.items + i * size;
        run->unread = (struct cursor){run->buffer, run->buffer, false};
        if (read_record(sorter, run))
            heap_add(&sorter->heap, run, run_comes_before);
    }
}

void sorter_sort(struct sorter *sorter)
{
    if (sorter->runs.count) {
        spill(sorter);
        open_runs(sorter);
    } else {
        sort_memory(sorter);
    }
    find_first(sorter);
}

void sorter_drop(struct sorter *sorter)
{
    if (!sorter->heap.count)
        sorter->position++;
    else if (read_record(sorter, sorter->heap.items[0]))
        heap_sink_first(&sorter->heap, run_comes_before);
    else
        heap_remove_first(&sorter->heap, run_comes_before);
    find_first(sorter);
}

void sorter_free(struct sorter *sorter)
{
    if (sorter->fd >= 0)
        close(sorter->fd);
    VEC_FREE(sorter->words);
    VEC_FREE(sorter->order);
    VEC_FREE(sorter->runs);
    VEC_FREE(sorter->heap);
    *sorter = sorter_start(sorter->setup);
}
