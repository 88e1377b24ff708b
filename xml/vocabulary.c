#include "xml/vocabulary.h"

#include "base/macros.h"
#include "base/text.h"
#include "config/options.h"

#include <string.h>

struct extrae_name {
    const char *name;
    const char *harmless_value; /* "*" for any; NULL if it is never applied */
};

static const struct extrae_name extrae_names[] = {
    {"@home", "*"},
    {"@xml-parser-id", "*"},
    {"@initial-mode", "detail"},
    {"@type", NULL},
    {"mpi/counters", NULL},
    {"mpi/comm-calls", "*"},
    {"callers", NULL},
    {"openmp", NULL},
    {"pthread", NULL},
    {"user-functions", NULL},
    {"counters", NULL},
    {"storage/size", NULL},
    {"storage/gather-mpits", NULL},
    {"buffer/circular", NULL},
    {"trace-control", NULL},
    {"remote-control", NULL},
    {"others/minimum-time", NULL},
    {"others/flush-sampling-buffer-at-instrumentation-point", NULL},
    {"bursts", NULL},
    {"burst", NULL},
    {"sampling", NULL},
    {"pebs-sampling", NULL},
    {"cpu-events", NULL},
    {"dynamic-memory", NULL},
    {"input-output", NULL},
    {"syscall", NULL},
    {"cuda", NULL},
    {"opencl", NULL},
    {"openacc", NULL},
    {"hip", NULL},
    {"gaspi", NULL},
    {"cell", NULL},
    {"merge@joint-states", NULL},
    {"merge@sort-addresses", NULL},
    {"merge@remove-files", NULL},
    {"merge@binary", NULL},
};

enum name_kind vocabulary_classify(const char *name, const char *value)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < option_count; i++)
        if (text_starts_with(option_table[i].name, name) &&
            strchr("/@", option_table[i].name[length]))
            return NAME_OURS;
    for (size_t i = 0; i < COUNT_OF(extrae_names); i++) {
        const char *harmless = extrae_names[i].harmless_value;
        if (strcmp(extrae_names[i].name, name) != 0)
            continue;
        if (harmless && (*harmless == '*' || (value && strcasecmp(value, harmless) == 0)))
            return NAME_HARMLESS;
        return NAME_NOT_APPLIED;
    }
    return NAME_UNKNOWN;
}

bool vocabulary_suggest(const char *name, char suggestion[64])
{
    size_t parent = strlen(name);
    while (parent > 0 && !strchr("/@", name[parent - 1]))
        parent--;

    size_t best = 3;
    for (size_t i = 0; i < option_count + COUNT_OF(extrae_names); i++) {
        const char *known =
            i < option_count ? option_table[i].name : extrae_names[i - option_count].name;
        if (strncmp(known, name, parent) != 0)
            continue;
        char part[64];
        text_format(part, sizeof part, "%.*s", (int)strcspn(known + parent, "/@"), known + parent);
        size_t distance = text_edit_distance(name + parent, part);
        if (*part && distance < best) {
            best = distance;
            memcpy(suggestion, part, sizeof part);
        }
    }
    return best < 3;
}
