#include "base/set_files.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const struct set_names set_default_names = {
    {"events.pb", "system_metrics.pb", "disk_metrics.pb", "gpu_metrics.pb"}};

static bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

static size_t stem_length(const char *first)
{
    return strlen(first) - (ends_with(first, ".pb") ? strlen(".pb") : 0);
}

void set_file_name(char name[SET_NAME_SIZE], const char *first, unsigned shard)
{
    size_t stem = stem_length(first);
    if (shard == 0)
        text_format(name, SET_NAME_SIZE, "%s", first);
    else
        text_format(name, SET_NAME_SIZE, "%.*s.%u%s", (int)stem, first, shard, first + stem);
}

bool set_files_exist(const char *directory, struct set_names names)
{
    for (enum set_part part = 0; part < SET_PARTS; part++)
        if (file_exists(directory, names.of[part]))
            return true;
    return file_exists(directory, SET_MANIFEST);
}

static bool is_shard_name(const char *name, const struct set_names *names, const char *suffix)
{
    for (enum set_part part = 0; part < SET_PARTS; part++) {
        char expected[SET_NAME_SIZE];
        const char *first = names->of[part];
        size_t stem = stem_length(first);
        if (strncmp(name, first, stem) != 0)
            continue;
        set_file_name(expected, first,
                      name[stem] ? (unsigned)strtoul(name + stem + 1, NULL, 10) : 0);
        if (text_starts_with(name, expected) && strcmp(name + strlen(expected), suffix) == 0)
            return true;
    }
    return false;
}

bool set_file_is_ours(int directory_fd, const char *name)
{
    char head[32];
    int fd = openat(directory_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, head, sizeof head);
    close(fd);
    return size > 0 && memmem(head, (size_t)size, SET_MAGIC, strlen(SET_MAGIC));
}

static void remove_if_ours(DIR *directory, const char *name)
{
    if (set_file_is_ours(dirfd(directory), name))
        unlinkat(dirfd(directory), name, 0);
}

/* The contents of a message's first field, if it has that number and a length. */
static struct cursor take_field(struct cursor *in, uint64_t number)
{
    bool is_wanted = cursor_number(in) == (number << 3 | 2);
    struct cursor contents = cursor_take(in, cursor_number(in));
    return is_wanted ? contents : (struct cursor){0};
}

static void remove_listed(DIR *directory, const byte_vec *manifest)
{
    enum { TRACE_PACKET = 1, PACKET_FILE = 9, FILE_NAME = 1 };
    for (struct cursor in = cursor_over(manifest->items, manifest->count); cursor_has_more(&in);) {
        char name[SET_NAME_SIZE];
        struct cursor packet = take_field(&in, TRACE_PACKET),
                      file = take_field(&packet, PACKET_FILE);
        struct cursor text = take_field(&file, FILE_NAME);
        if (cursor_has_more(&text) &&
            text_format(name, sizeof name, "%.*s", (int)(text.end - text.at), text.at) &&
            !strchr(name, '/'))
            remove_if_ours(directory, name);
    }
}

void set_files_remove(const char *directory, struct set_names names)
{
    enum { MAX_MANIFEST_BYTES = 1 << 30 };
    char path[PATH_MAX];
    byte_vec manifest = {0};
    DIR *listing = opendir(directory);
    if (!listing)
        return;
    if (set_file_is_ours(dirfd(listing), SET_MANIFEST) && file_join(path, directory, SET_MANIFEST))
        file_read_all(path, MAX_MANIFEST_BYTES, &manifest);
    /* The manifest goes first, so that an interruption leaves no set rather than half of one. */
    remove_if_ours(listing, SET_MANIFEST);
    remove_listed(listing, &manifest);
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_shard_name(entry->d_name, &names, ""))
            remove_if_ours(listing, entry->d_name);
    closedir(listing);
    VEC_FREE(manifest);
}

void set_files_remove_drafts(const char *directory, struct set_names names)
{
    DIR *listing = opendir(directory);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        struct stat status;
        const char *name = entry->d_name;
        if (!is_shard_name(name, &names, SET_DRAFT_SUFFIX) &&
            strcmp(name, SET_MANIFEST SET_DRAFT_SUFFIX) != 0)
            continue;
        if (fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_size == 0)
            unlinkat(dirfd(listing), name, 0);
        else
            remove_if_ours(listing, name);
    }
    if (listing)
        closedir(listing);
}
