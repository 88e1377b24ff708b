#include "base/set_files.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

static const char *const stems[SET_PARTS] = {"events", "system_metrics", "disk_metrics",
                                             "gpu_metrics"};

void set_file_name(char name[SET_NAME_SIZE], enum set_part part, unsigned shard)
{
    if (shard == 0)
        text_format(name, SET_NAME_SIZE, "%s.pb", stems[part]);
    else
        text_format(name, SET_NAME_SIZE, "%s.%u.pb", stems[part], shard);
}

bool set_files_exist(const char *directory)
{
    char name[SET_NAME_SIZE];
    for (enum set_part part = 0; part < SET_PARTS; part++) {
        set_file_name(name, part, 0);
        if (file_exists(directory, name))
            return true;
    }
    return file_exists(directory, SET_MANIFEST);
}

static bool is_shard_name(const char *name, const char *suffix)
{
    for (enum set_part part = 0; part < SET_PARTS; part++) {
        char first[SET_NAME_SIZE], later[SET_NAME_SIZE];
        text_format(first, sizeof first, "%s.pb%s", stems[part], suffix);
        text_format(later, sizeof later, "%s.[0-9]*.pb%s", stems[part], suffix);
        if (strcmp(first, name) == 0 || fnmatch(later, name, 0) == 0)
            return true;
    }
    return false;
}

static void remove_if_ours(DIR *directory, const char *name, bool may_be_empty)
{
    char head[32];
    int fd = openat(dirfd(directory), name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t size = read(fd, head, sizeof head);
    close(fd);
    if (size == 0 ? may_be_empty
                  : size > 0 && memmem(head, (size_t)size, SET_MAGIC, strlen(SET_MAGIC)))
        unlinkat(dirfd(directory), name, 0);
}

void set_files_remove(const char *directory, bool drafts)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return;
    /* The manifest goes first, so that an interruption leaves no set rather than half of one. */
    remove_if_ours(listing, drafts ? SET_MANIFEST SET_DRAFT_SUFFIX : SET_MANIFEST, drafts);
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_shard_name(entry->d_name, drafts ? SET_DRAFT_SUFFIX : ""))
            remove_if_ours(listing, entry->d_name, drafts);
    closedir(listing);
}
