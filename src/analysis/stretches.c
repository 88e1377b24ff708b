#include "analysis/stretches.h"

#include "base/macros.h"

static int compare_begins(const void *left, const void *right)
{
    return COMPARE(((const struct stretch *)left)->begin_ns,
                   ((const struct stretch *)right)->begin_ns);
}

void stretches_tidy(stretch_vec *stretches)
{
    struct stretch *last = NULL;
    VEC_SORT(*stretches, compare_begins);
    VEC_EACH (next, *stretches) {
        if (last && next->begin_ns <= last->end_ns) {
            last->end_ns = MAX(last->end_ns, next->end_ns);
            continue;
        }
        next->earlier_ns = last ? last->earlier_ns + last->end_ns - last->begin_ns : 0;
        last = last ? last + 1 : stretches->items;
        *last = *next;
    }
    stretches->count = last ? (size_t)(last - stretches->items) + 1 : 0;
}

static int64_t length_before(const stretch_vec *stretches, int64_t time_ns)
{
    size_t low = 0, high = stretches->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (stretches->items[middle].begin_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    const struct stretch *last = VEC_AT(*stretches, low);
    return last ? last->earlier_ns + MIN(time_ns, last->end_ns) - last->begin_ns : 0;
}

double stretches_overlap(const stretch_vec *stretches, int64_t begin_ns, int64_t end_ns)
{
    if (end_ns <= begin_ns || !stretches->count || end_ns <= stretches->items[0].begin_ns ||
        begin_ns >= VEC_LAST(*stretches).end_ns)
        return 0;
    return (double)(length_before(stretches, end_ns) - length_before(stretches, begin_ns));
}
