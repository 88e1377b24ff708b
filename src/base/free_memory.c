#include "base/free_memory.h"

#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"

#include <string.h>

enum { MAX_FILE_BYTES = 64 << 10 };

struct cgroup_version {
    const char *line_mark, *root, *limit, *usage, *active_cache, *inactive_cache;
};

static const struct cgroup_version versions[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "\nactive_file ", "\ninactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "\ntotal_active_file ", "\ntotal_inactive_file "},
};

/* What follows `label` in a file, or NULL. Free `contents` afterwards. */
static char *find_in(const char *directory, const char *name, const char *label, byte_vec *contents)
{
    char path[PATH_MAX];
    if (!file_join(path, directory, name) || !file_read_all(path, MAX_FILE_BYTES, contents) ||
        !bytes_put(contents, "", 1))
        return NULL;
    char *found = strstr((char *)contents->items, label);
    return found ? found + strlen(label) : NULL;
}

/* -1 if there is none, as for a limit of "max". */
static int64_t number_in(const char *directory, const char *name, const char *label)
{
    byte_vec contents = {0};
    char *text = find_in(directory, name, label, &contents), *end = text;
    int64_t number = text ? strtoll(text, &end, 10) : 0;
    number = end == text ? -1 : number;
    VEC_FREE(contents);
    return number;
}

static int64_t free_in_group(const struct cgroup_version *version, const char *group)
{
    int64_t limit = number_in(group, version->limit, ""),
            usage = number_in(group, version->usage, "");
    if (limit < 0 || usage < 0)
        return INT64_MAX;
    int64_t active = number_in(group, "memory.stat", version->active_cache);
    int64_t inactive = number_in(group, "memory.stat", version->inactive_cache);
    return limit - MAX(0, usage - MAX(0, active) - MAX(0, inactive));
}

/* SLURM puts the limit on the job's group, above the task's. */
static int64_t free_in_cgroups(const struct cgroup_version *version)
{
    byte_vec contents = {0};
    char group[PATH_MAX];
    int64_t least = INT64_MAX;
    const char *own = find_in("/proc/self", "cgroup", version->line_mark, &contents);
    if (own &&
        text_format(group, sizeof group, "%s%.*s", version->root, (int)strcspn(own, "\n"), own)) {
        for (; strlen(group) >= strlen(version->root); *strrchr(group, '/') = '\0') {
            int64_t bytes = free_in_group(version, group);
            least = MIN(least, bytes);
        }
    }
    VEC_FREE(contents);
    return least;
}

int64_t free_memory_bytes(void)
{
    int64_t kilobytes = number_in("/proc", "meminfo", "MemAvailable:");
    int64_t least = kilobytes < 0 ? INT64_MAX : kilobytes * 1024;
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        int64_t bytes = free_in_cgroups(&versions[i]);
        least = MIN(least, bytes);
    }
    return least;
}
