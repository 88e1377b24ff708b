/* File helpers. Each leaves the cause of a failure in errno. */
#ifndef SYSPROF_BASE_FILE_H
#define SYSPROF_BASE_FILE_H

#include "base/bytes.h"

#include <limits.h>
#include <sys/types.h>
#include <sys/uio.h>

/* False with EFBIG if a file of this size would raise SIGXFSZ. */
bool file_size_is_allowed(uint64_t size);

bool file_write_at(int fd, const void *data, size_t size, uint64_t offset);

/* The same as one write, unless that is cut short. */
bool file_write_pieces_at(int fd, const struct iovec *pieces, int count, uint64_t offset);

/* After that many more bytes, this shared object's file_write_at fails with ENOSPC. */
void file_limit_writes(uint64_t bytes);
bool file_writes_were_refused(void);

/* False with ENODATA if the file ends first. */
bool file_read_at(int fd, void *data, size_t size, uint64_t offset);

/* False with EFBIG past `limit` bytes. */
bool file_read_all(const char *path, size_t limit, byte_vec *contents);

/* The same where anyone may have put a file of that name: false with EACCES unless it is a plain
 * file of this user's. */
bool file_read_own(const char *path, size_t limit, byte_vec *contents);

/* The first line, without its end. */
bool file_read_line(const char *path, char *line, size_t size);

/* Makes a file that must not exist yet. */
bool file_create(const char *path, const void *data, size_t size);
bool file_create_private(const char *path, const void *data, size_t size);

/* A file in `directory` that has no name, and so goes with its descriptor. -1 on failure. */
int file_open_scratch(const char *directory);

bool file_exists(const char *directory, const char *name);
bool file_remove(const char *directory, const char *name);
bool file_make_directories(const char *path);
void file_parent(char parent[PATH_MAX], const char *path);

/* Before looking for a name that another node may just have made or removed. */
void file_refresh_directory(const char *path);

/* Calls `visit` with each name until it returns false, and then returns false too. It allocates
 * nothing. */
bool file_visit_names(const char *directory, bool (*visit)(const char *name, void *context),
                      void *context);

bool file_join(char path[PATH_MAX], const char *directory, const char *name);
bool file_make_absolute(char absolute[PATH_MAX], const char *path);
const char *file_temporary_directory(void);

#endif
