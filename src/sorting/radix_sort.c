#include "sorting/radix_sort.h"

#include "base/macros.h"

#include <stdbool.h>
#include <string.h>

enum { MAX_DIGIT_BITS = 11 };

struct word_range {
    uint64_t least;
    unsigned bits; /* 0 if the items are in order already */
};

static struct word_range load_word(struct sort_item *items, size_t count, size_t word)
{
    uint64_t least = UINT64_MAX, greatest = 0;
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = items[i].digits = items[i].record[word];
        is_sorted &= value >= greatest;
        least = MIN(least, value);
        greatest = MAX(greatest, value);
    }
    return (struct word_range){least,
                               is_sorted ? 0 : 64 - (unsigned)__builtin_clzll(greatest - least)};
}

/* False, with nothing moved, if all items have the same digit. */
static bool sort_by_digit(const struct sort_item *from, struct sort_item *to, size_t count,
                          uint64_t least, unsigned shift, unsigned bits)
{
    uint32_t places[1 << MAX_DIGIT_BITS], mask = (1U << bits) - 1;
    memset(places, 0, sizeof *places << bits);
    for (size_t i = 0; i < count; i++)
        places[(from[i].digits - least) >> shift & mask]++;
    if (places[0] == count)
        return false;
    for (uint32_t digit = 0, start = 0; digit <= mask; digit++) {
        uint32_t size = places[digit];
        places[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].digits - least) >> shift & mask]++] = from[i];
    return true;
}

struct sort_item *radix_sort(struct sort_item *items, struct sort_item *spare, size_t count,
                             size_t key_words)
{
    unsigned widest = count < 64 ? 4 : count < 1024 ? 8 : MAX_DIGIT_BITS;
    for (size_t word = key_words; word-- > 0;) {
        struct word_range range = load_word(items, count, word);
        unsigned passes = (range.bits + widest - 1) / widest;
        unsigned bits = passes ? (range.bits + passes - 1) / passes : 0;
        for (unsigned shift = 0; shift < range.bits; shift += bits) {
            if (!sort_by_digit(items, spare, count, range.least, shift, bits))
                continue;
            struct sort_item *sorted = spare;
            spare = items;
            items = sorted;
        }
    }
    return items;
}
