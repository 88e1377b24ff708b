#include "spool/writer.h"

#include "base/crc32c.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/memory.h"
#include "spool/header.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool break_down(struct spool_writer *writer)
{
    writer->error = errno;
    writer->state = WRITER_BROKEN;
    return false;
}

static bool put_at(struct spool_writer *writer, int fd, const void *data, size_t size,
                   uint64_t offset)
{
    writer->tally.bytes += size;
    writer->tally.writes += size > 0;
    return file_write_at(fd, data, size, offset);
}

static bool append_bytes(struct spool_writer *writer, const void *head, size_t head_size,
                         const void *payload, size_t payload_size)
{
    if (writer->state == WRITER_EARLY)
        return (bytes_put(&writer->backlog, head, head_size) &&
                bytes_put(&writer->backlog, payload, payload_size)) ||
               break_down(writer);
    if (writer->state != WRITER_OPEN)
        return false;
    int fd = kept_file_fd(&writer->file);
    if (fd < 0 || !put_at(writer, fd, head, head_size, writer->length) ||
        !put_at(writer, fd, payload, payload_size, writer->length + head_size))
        return break_down(writer);
    writer->length += head_size + payload_size;
    return true;
}

static struct spool_chunk sealed(struct spool_writer *writer, struct spool_chunk chunk,
                                 const void *payload)
{
    chunk.magic = SPOOL_CHUNK_MAGIC;
    chunk.sequence = writer->sequence++;
    chunk.payload_checksum = payload ? crc32c(0, payload, chunk.length) : 0;
    chunk.checksum = spool_chunk_checksum(&chunk);
    return chunk;
}

static bool append_chunk(struct spool_writer *writer, struct spool_chunk chunk, const void *payload)
{
    chunk = sealed(writer, chunk, payload);
    return append_bytes(writer, &chunk, sizeof chunk, payload, chunk.length);
}

static bool allot_slot(struct spool_writer *writer, struct slot *slot, uint32_t stream,
                       uint32_t room)
{
    struct spool_chunk frame = {
        .kind = SPOOL_CHUNK_SLOT, .stream = stream, .length = (uint16_t)(sizeof frame + room)};
    frame = sealed(writer, frame, NULL);
    uint64_t end = writer->length + sizeof frame + frame.length;
    if (!append_bytes(writer, &frame, sizeof frame, NULL, 0))
        return false;
    if (!put_at(writer, writer->file.fd, "", 1, end - 1))
        return break_down(writer);
    slot->offset = writer->length;
    slot->room = room;
    slot->used = 0;
    writer->length = end;
    return true;
}

/* The header goes last, so that a slot is always empty or whole. */
static bool fill_slot(struct spool_writer *writer, struct slot *slot, struct spool_chunk chunk,
                      const uint8_t *payload, uint32_t room)
{
    static const struct spool_chunk empty;
    if (writer->state != WRITER_OPEN ||
        (slot->room < chunk.length && !allot_slot(writer, slot, chunk.stream, room)))
        return false;
    int fd = kept_file_fd(&writer->file);
    chunk = sealed(writer, chunk, payload);
    if (fd < 0 || (!slot->used && !put_at(writer, fd, &empty, sizeof empty, slot->offset)) ||
        !put_at(writer, fd, payload + slot->used, chunk.length - slot->used,
                slot->offset + sizeof chunk + slot->used) ||
        !put_at(writer, fd, &chunk, sizeof chunk, slot->offset))
        return break_down(writer);
    slot->used = chunk.length;
    return true;
}

static uint32_t filling_bytes(const struct spool_writer *writer, const struct spool_stream *stream)
{
    enum { TOTALS_FILLING_BYTES = 16 << 10 };
    if (stream->buffer->stream == SPOOL_COUNTER_TOTALS_STREAM)
        return TOTALS_FILLING_BYTES;
    return writer->retention.filling_bytes ? writer->retention.filling_bytes
                                           : SPOOL_BUFFER_CAPACITY;
}

static bool flush_to_slot(struct spool_writer *writer, struct spool_stream *stream, uint32_t length)
{
    const struct spool_buffer *buffer = stream->buffer;
    struct slot *slot = slot_ring_choose(&stream->ring, buffer->position);
    if (!slot)
        return break_down(writer);
    size_t digest = 0;
    slot->is_opening = spool_filling_is_opening(buffer->stream, buffer->position,
                                                cursor_over(buffer->data, length), &digest);
    struct spool_chunk chunk = {.kind =
                                    slot->is_opening ? SPOOL_CHUNK_OPENING : SPOOL_CHUNK_RECORDS,
                                .stream = buffer->stream,
                                .position = buffer->position,
                                .length = (uint16_t)length};
    size_t room = MAX(length, digest + filling_bytes(writer, stream));
    return fill_slot(writer, slot, chunk, buffer->data,
                     (uint32_t)MIN(room + room / 8, SPOOL_BUFFER_CAPACITY));
}

static bool flush_records(struct spool_writer *writer, struct spool_stream *stream)
{
    const struct spool_buffer *buffer = stream->buffer;
    uint32_t length = __atomic_load_n(&buffer->length, __ATOMIC_ACQUIRE);
    if (length == stream->flushed)
        return true;
    struct spool_chunk chunk = {.kind = SPOOL_CHUNK_RECORDS,
                                .stream = buffer->stream,
                                .position = buffer->position + stream->flushed,
                                .length = (uint16_t)(length - stream->flushed)};
    if (stream->ring.wanted ? !flush_to_slot(writer, stream, length)
                            : !append_chunk(writer, chunk, buffer->data + stream->flushed))
        return false;
    stream->flushed = length;
    return true;
}

/* Definitions go first, so that any prefix of the file can be read. */
static bool flush_stream(struct spool_writer *writer, struct spool_stream *stream)
{
    return flush_records(writer, &writer->definitions) && flush_records(writer, stream);
}

/* The owner goes on meanwhile. Each field is copied whole, but they may be one poll apart. */
__attribute__((no_sanitize_thread)) static void copy_live(struct spool_live *copy,
                                                          const struct spool_live *live)
{
    typedef uint64_t __attribute__((may_alias)) word;
    for (size_t i = 0; i < sizeof *copy / sizeof(word); i++)
        ((word *)copy)[i] = ((const volatile word *)live)[i];
}

static void flush_live(struct spool_writer *writer, struct spool_stream *stream)
{
    const struct spool_buffer *buffer = stream->buffer;
    struct spool_live live;
    copy_live(&live, &buffer->live);
    uint64_t position = buffer->position + stream->flushed;
    bool polling = live.poll_count && live.poll_position == position;
    bool moved_on = __atomic_load_n(&buffer->length, __ATOMIC_ACQUIRE) != stream->flushed;
    if (moved_on || (!polling && !live.awaited_count))
        return;

    size_t size = offsetof(struct spool_live, awaited) +
                  MIN(live.awaited_count, SPOOL_MAX_AWAITED) * sizeof *live.awaited;
    uint32_t checksum = crc32c((uint32_t)position, &live, size);
    struct spool_chunk chunk = {.kind = SPOOL_CHUNK_LIVE,
                                .stream = buffer->stream,
                                .position = position,
                                .length = (uint16_t)size};
    stream->live_slot.used = 0;
    if (checksum != stream->live_checksum &&
        (stream->ring.wanted
             ? fill_slot(writer, &stream->live_slot, chunk, (uint8_t *)&live, sizeof live)
             : append_chunk(writer, chunk, &live)))
        stream->live_checksum = checksum;
}

static unsigned flush_group_of(uint32_t id)
{
    return id < SPOOL_BURSTS_STREAM ? FLUSH_FIRST_SAMPLES << (id - SPOOL_FIRST_SAMPLES_STREAM)
                                    : FLUSH_EVENTS;
}

static void flush_groups(struct spool_writer *writer, unsigned groups)
{
    if (groups)
        flush_records(writer, &writer->definitions);
    for (struct spool_stream *stream = writer->streams; stream; stream = stream->next)
        if ((groups & flush_group_of(stream->buffer->stream)) &&
            (!stream->is_held || (groups & FLUSH_HELD)) && flush_records(writer, stream))
            flush_live(writer, stream);
}

/* Its list of slots gets room now, since a signal handler may flush. */
static void set_retention(const struct spool_writer *writer, struct spool_stream *stream)
{
    enum { RESERVED_SLOTS = 8, TOTALS_SLOTS = 2 };
    const struct spool_retention *retention = &writer->retention;
    uint32_t id = stream->buffer->stream;
    stream->ring.wanted = spool_stream_has_calls(id)          ? retention->thread_slots
                          : id == SPOOL_COUNTER_TOTALS_STREAM ? TOTALS_SLOTS
                          : id == SPOOL_BURSTS_STREAM || spool_stream_has_probes(id)
                              ? retention->region_slots
                              : retention->sample_slots;
    if (stream->ring.wanted)
        (void)VEC_RESERVE(stream->ring.slots, RESERVED_SLOTS);
}

/* A reader trusts a buffer once it has a stream, so that is set last. */
static void assign_buffer(struct spool_buffer *buffer, uint32_t id, uint64_t position)
{
    buffer->length = 0;
    buffer->position = position;
    buffer->live.poll_count = 0;
    buffer->live.awaited_count = 0;
    __atomic_store_n(&buffer->stream, id, __ATOMIC_RELEASE);
}

static struct spool_buffer *take_mapped_buffer(struct spool_writer *writer)
{
    return writer->state == WRITER_OPEN ? buffer_pool_take(&writer->pool) : NULL;
}

/* So that a reader can tell when some are missing. */
static void note_buffers(struct spool_writer *writer)
{
    if (writer->status.buffer_count == writer->pool.buffer_count)
        return;
    writer->status.buffer_count = writer->pool.buffer_count;
    writer->status.buffers_place = (uint16_t)writer->pool.place;
    spool_writer_store_status(writer);
}

static bool give_buffer(struct spool_writer *writer, struct spool_stream *stream, uint32_t id)
{
    *stream = (struct spool_stream){.buffer = take_mapped_buffer(writer)};
    stream->survives_kill = stream->buffer != NULL;
    if (!stream->buffer)
        stream->buffer = memory_zeroed(1, sizeof *stream->buffer);
    if (stream->buffer)
        assign_buffer(stream->buffer, id, 0);
    note_buffers(writer);
    return stream->buffer != NULL;
}

static bool restart(struct spool_writer *writer, struct spool_stream *stream)
{
    if (writer->state > WRITER_OPEN || !flush_stream(writer, stream))
        return false;
    struct spool_buffer *buffer = stream->buffer;
    uint64_t position = buffer->position + stream->flushed;
    struct spool_buffer *mapped = stream->survives_kill ? NULL : take_mapped_buffer(writer);
    stream->flushed = 0;
    if (stream->ring.wanted)
        (void)VEC_RESERVE(stream->ring.slots, stream->ring.slots.count + 1);
    if (mapped) {
        assign_buffer(mapped, buffer->stream, position);
        stream->buffer = mapped;
        stream->survives_kill = true;
        free(buffer);
        note_buffers(writer);
    } else {
        /* In this order, so that a kill in between never shows old records at a new position. */
        __atomic_store_n(&buffer->length, 0, __ATOMIC_RELEASE);
        __atomic_store_n(&buffer->position, position, __ATOMIC_RELEASE);
    }
    return true;
}

bool spool_writer_init(struct spool_writer *writer)
{
    *writer = (struct spool_writer){.lock = PTHREAD_MUTEX_INITIALIZER};
    return give_buffer(writer, &writer->definitions, SPOOL_DEFINITIONS_STREAM);
}

static bool open_file(struct spool_writer *writer, const char *spool_directory,
                      struct spool_header *header)
{
    char path[PATH_MAX];
    if (writer->state != WRITER_EARLY)
        return false;
    if (!spool_rank_path(path, spool_directory, header->rank) ||
        !kept_file_open(&writer->file, path, O_WRONLY | O_CREAT | O_EXCL, 0666))
        return break_down(writer);
    spool_header_seal(header);
    writer->status = header->status;
    writer->state = WRITER_OPEN;
    if (!append_bytes(writer, header, sizeof *header, NULL, 0)) {
        unlink(path);
        kept_file_close(&writer->file);
        return false;
    }
    if (!append_bytes(writer, writer->backlog.items, writer->backlog.count, NULL, 0))
        return false;
    buffer_pool_open(&writer->pool, spool_directory, header->job_id, header->rank);
    return restart(writer, &writer->definitions);
}

bool spool_writer_open(struct spool_writer *writer, const char *spool_directory,
                       struct spool_header header, struct spool_retention retention)
{
    pthread_mutex_lock(&writer->lock);
    writer->retention = retention;
    for (struct spool_stream *stream = writer->streams; stream; stream = stream->next)
        set_retention(writer, stream);
    bool opened = open_file(writer, spool_directory, &header);
    VEC_FREE(writer->backlog);
    pthread_mutex_unlock(&writer->lock);
    return opened;
}

void spool_writer_flush(struct spool_writer *writer, unsigned groups, uint64_t unix_ns,
                        uint64_t ticks)
{
    pthread_mutex_lock(&writer->lock);
    flush_groups(writer, groups);
    writer->status.heartbeat_ticks = ticks;
    writer->status.heartbeat_unix_ns = unix_ns;
    spool_writer_store_status(writer);
    pthread_mutex_unlock(&writer->lock);
}

bool spool_writer_try_freeze(struct spool_writer *writer)
{
    if (writer->state != WRITER_OPEN || pthread_mutex_trylock(&writer->lock) != 0)
        return false;
    flush_groups(writer, FLUSH_ALL);
    return true;
}

void spool_writer_try_flush(struct spool_writer *writer)
{
    if (spool_writer_try_freeze(writer))
        pthread_mutex_unlock(&writer->lock);
}

void spool_writer_store_status(struct spool_writer *writer)
{
    if (writer->state == WRITER_EARLY || writer->state == WRITER_CLOSED)
        return;
    /* Whoever stores last must have seen the latest change, so a writer that was overtaken
     * stores again. */
    uint32_t revision = __atomic_add_fetch(&writer->status.revision, 1, __ATOMIC_SEQ_CST);
    for (;;) {
        struct spool_status status = writer->status;
        spool_status_seal(&status);
        writer->definitions.buffer->status = status;
        int fd = kept_file_fd(&writer->file);
        if (fd >= 0)
            file_write_at(fd, &status, sizeof status, offsetof(struct spool_header, status));
        uint32_t latest = __atomic_load_n(&writer->status.revision, __ATOMIC_SEQ_CST);
        if (latest == revision)
            return;
        revision = latest;
    }
}

void spool_writer_close(struct spool_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    if (writer->state == WRITER_OPEN)
        flush_groups(writer, FLUSH_ALL);
    bool broken = writer->state == WRITER_BROKEN;
    if (broken && !writer->status.loss_errno) {
        writer->status.loss_errno = (uint16_t)writer->error;
        writer->status.loss_ticks = writer->status.ending_ticks;
    }
    writer->status.final_length = writer->length;
    spool_writer_store_status(writer);
    /* What could not be written is still in the buffers, but we leave nothing on the node. */
    if (!broken || writer->pool.place > 0)
        kept_file_remove(&writer->pool.file);
    writer->state = WRITER_CLOSED;
    pthread_mutex_unlock(&writer->lock);
}

/* The buffers stay mapped, since other threads may still be writing to them. */
void spool_writer_release(struct spool_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    kept_file_close(&writer->pool.file);
    kept_file_close(&writer->file);
    VEC_FREE(writer->backlog);
    pthread_mutex_unlock(&writer->lock);
}

uint64_t spool_writer_size(struct spool_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    uint64_t size = writer->length + writer->backlog.count;
    pthread_mutex_unlock(&writer->lock);
    return size;
}

bool spool_stream_open(struct spool_writer *writer, struct spool_stream *stream, uint32_t id)
{
    pthread_mutex_lock(&writer->lock);
    bool opened = give_buffer(writer, stream, id);
    if (opened) {
        set_retention(writer, stream);
        stream->next = writer->streams;
        writer->streams = stream;
    }
    pthread_mutex_unlock(&writer->lock);
    return opened;
}

bool spool_stream_restart(struct spool_writer *writer, struct spool_stream *stream)
{
    pthread_mutex_lock(&writer->lock);
    writer->tally = (struct write_tally){0};
    bool restarted = restart(writer, stream);
    stream->restart_tally = writer->tally;
    pthread_mutex_unlock(&writer->lock);
    return restarted;
}

bool spool_stream_rewind(struct spool_writer *writer, struct spool_stream *stream, uint32_t length)
{
    pthread_mutex_lock(&writer->lock);
    bool is_unflushed = !stream->flushed;
    if (is_unflushed) {
        __atomic_store_n(&stream->buffer->length, length, __ATOMIC_RELEASE);
        __atomic_add_fetch(&stream->buffer->rewinds, 1, __ATOMIC_SEQ_CST);
    }
    pthread_mutex_unlock(&writer->lock);
    return is_unflushed;
}

uint64_t spool_stream_append(struct spool_writer *writer, struct spool_stream *stream,
                             enum spool_record_type type, const struct spool_field *fields,
                             size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += spool_field_size(&fields[i]);

    pthread_mutex_lock(&writer->lock);
    uint64_t position = stream->buffer->position;
    if (!stream->buffer->length ||
        stream->buffer->length + 1 + VARINT_MAX_BYTES + size <= filling_bytes(writer, stream) ||
        restart(writer, stream)) {
        struct spool_buffer *buffer = stream->buffer;
        uint8_t *out = buffer->data + buffer->length;
        *out++ = (uint8_t)type;
        out = varint_put(out, size);
        for (size_t i = 0; i < count; i++)
            out = spool_field_put(out, &fields[i]);
        __atomic_store_n(&buffer->length, (uint32_t)(out - buffer->data), __ATOMIC_RELEASE);
    }
    position = stream->buffer->position == position ? 0 : stream->buffer->position;
    pthread_mutex_unlock(&writer->lock);
    return position;
}

void spool_stream_close(struct spool_writer *writer, struct spool_stream *stream)
{
    pthread_mutex_lock(&writer->lock);
    bool flushed = flush_stream(writer, stream);
    struct spool_stream **link = &writer->streams;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    if (!stream->survives_kill)
        free(stream->buffer);
    else if (flushed) /* otherwise the buffer is the only copy */
        buffer_pool_give_back(&writer->pool, stream->buffer);
    VEC_FREE(stream->ring.slots);
    stream->buffer = NULL;
    pthread_mutex_unlock(&writer->lock);
}
