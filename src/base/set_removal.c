#include "base/set_removal.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
    char path[PATH_MAX];
    byte_vec manifest = {0};
    DIR *listing = opendir(directory);
    if (!listing)
        return;
    if (set_file_is_ours(dirfd(listing), SET_MANIFEST) && file_join(path, directory, SET_MANIFEST))
        file_read_all(path, SET_MAX_MANIFEST_BYTES, &manifest);
    /* The manifest goes first, so that an interruption leaves no set rather than half of one. */
    remove_if_ours(listing, SET_MANIFEST);
    remove_listed(listing, &manifest);
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (set_file_is_shard(entry->d_name, &names, ""))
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
        if (!set_file_is_shard(name, &names, SET_DRAFT_SUFFIX) &&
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
