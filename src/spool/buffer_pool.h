/* Buffers that outlive their process, because they are mapped from a file. */
#ifndef SYSPROF_SPOOL_BUFFER_POOL_H
#define SYSPROF_SPOOL_BUFFER_POOL_H

#include "base/kept_file.h"
#include "base/vec.h"
#include "spool/format.h"

struct buffer_pool {
    struct kept_file file;
    int place;
    uint64_t job_id;
    uint32_t buffer_count;
    VEC(struct spool_buffer *) idle;
};

/* Without a directory, they go to the node. */
bool buffer_pool_open(struct buffer_pool *pool, const char *spool_directory, uint64_t job_id,
                      uint32_t rank);

/* NULL if the file cannot grow. */
struct spool_buffer *buffer_pool_take(struct buffer_pool *pool);
void buffer_pool_give_back(struct buffer_pool *pool, struct spool_buffer *buffer);

static inline uint64_t buffer_pool_bytes_beside_spool(const struct buffer_pool *pool)
{
    return pool->place == 0 ? (uint64_t)pool->buffer_count * SPOOL_BUFFER_SIZE : 0;
}

#endif
