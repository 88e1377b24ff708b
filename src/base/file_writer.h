/* Gathers writes into whole, aligned pieces, which cost the kernel half as much. */
#ifndef SYSPROF_BASE_FILE_WRITER_H
#define SYSPROF_BASE_FILE_WRITER_H

#include "base/bytes.h"

enum { FILE_PIECE_BYTES = 64 << 10 };

struct file_writer {
    int fd;
    int error;       /* of the first write that failed */
    uint64_t offset; /* of `pending` */
    byte_vec pending;
};

static inline uint64_t file_writer_position(const struct file_writer *writer)
{
    return writer->offset + writer->pending.count;
}

void file_writer_put(struct file_writer *writer, const void *data, size_t size);

/* Writes out the whole pieces, after the caller has added to `pending` itself. */
void file_writer_drain(struct file_writer *writer);

/* False if any write has failed. */
bool file_writer_flush(struct file_writer *writer);

void file_writer_seek(struct file_writer *writer, uint64_t offset);

#endif
