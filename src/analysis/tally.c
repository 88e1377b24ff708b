#include "analysis/tally.h"

#include "base/hash.h"
#include "base/macros.h"
#include "base/memory.h"

#include <string.h>

enum { MAX_LINES = 20000 };

static uint64_t key_of(const char *category, const char *name)
{
    return hash_add_words(hash_add_words(0, category), name);
}

const struct tally_line *tally_find(const struct tally *tally, const char *category,
                                    const char *name)
{
    return VEC_AT(tally->lines, map_get(&tally->places, key_of(category, name)));
}

static struct tally_line *line_for(struct tally *tally, const char *category, const char *name)
{
    struct tally_line *found = (struct tally_line *)tally_find(tally, category, name);
    if (!found && tally->lines.count >= MAX_LINES)
        found = (struct tally_line *)tally_find(tally, category, name = "(others)");
    if (found)
        return found;
    struct tally_line line = {memory_copy_text(category), memory_copy_text(name), 0, 0, 0};
    if (line.category && line.name && VEC_PUSH(tally->lines, line)) {
        map_put(&tally->places, key_of(category, name), tally->lines.count);
        return &VEC_LAST(tally->lines);
    }
    free(line.category);
    free(line.name);
    return NULL;
}

struct tally_line *tally_add(struct tally *tally, const char *category, const char *name, double ns,
                             double bytes)
{
    struct tally_line *line = line_for(tally, category, name);
    if (line) {
        line->ns += ns;
        line->bytes += bytes;
        line->count++;
    }
    return line;
}

static int compare_lines(const void *left, const void *right)
{
    const struct tally_line *ours = left, *theirs = right;
    int order = COMPARE(theirs->ns, ours->ns);
    order = order ? order : strcmp(ours->category, theirs->category);
    return order ? order : strcmp(ours->name, theirs->name);
}

void tally_sort(struct tally *tally)
{
    VEC_SORT(tally->lines, compare_lines);
    map_free(&tally->places);
}

void tally_free(struct tally *tally)
{
    VEC_EACH (line, tally->lines) {
        free(line->category);
        free(line->name);
    }
    VEC_FREE(tally->lines);
    map_free(&tally->places);
}
