/* Walks one stream of a spool that reader.c has indexed. */
#include "spool/reader.h"

#include "base/crc32c.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>

static int file_of(struct spool_reader *reader)
{
    if (reader->fd < 0)
        reader->fd = open(reader->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return reader->fd;
}

static bool read_extent(struct spool_pieces *pieces, const struct spool_extent *extent)
{
    pieces->reader->bytes_read += extent->length;
    return VEC_RESERVE(pieces->storage, (size_t)extent->length + 1) &&
           file_read_at(file_of(pieces->reader), pieces->storage.items, extent->length,
                        extent->file_offset) &&
           crc32c_matches(extent->checksum, pieces->storage.items, extent->length);
}

static void note_skip(struct spool_pieces *pieces, const char *what)
{
    pieces->skipped = true;
    spool_reader_note_damage(pieces->reader, what, pieces->stream->id);
}

static void advance_to(struct spool_pieces *pieces, uint64_t position, uint64_t length)
{
    if (position != pieces->position)
        note_skip(pieces, "missing");
    pieces->position = position + length;
}

bool spool_pieces_next(struct spool_pieces *pieces, struct cursor *piece)
{
    const struct spool_stream_index *stream = pieces->stream;
    if (stream && pieces->next == 0)
        pieces->position = stream->start;
    while (stream && pieces->next < stream->extents.count) {
        const struct spool_extent *extent = &stream->extents.items[pieces->next++];
        if (extent->position < pieces->position) {
            spool_reader_note_damage(pieces->reader, "repeated", stream->id);
            continue;
        }
        advance_to(pieces, extent->position, extent->length);
        if (read_extent(pieces, extent)) {
            *piece = cursor_over(pieces->storage.items, extent->length);
            return true;
        }
        note_skip(pieces, "corrupt");
    }
    if (!stream || (!stream->tail_live && !stream->tail.count) ||
        pieces->next++ > stream->extents.count)
        return false;
    advance_to(pieces, stream->tail_position, stream->tail.count);
    *piece = cursor_over(stream->tail.items, stream->tail.count);
    return true;
}

bool spool_pieces_live(struct spool_pieces *pieces, struct spool_live *live)
{
    const struct spool_stream_index *stream = pieces->stream;
    const struct spool_extent *extent = &stream->live_extent;
    if (stream->tail_live) {
        *live = *stream->tail_live;
        return true;
    }
    if (!extent->length)
        return false;
    if (!read_extent(pieces, extent)) {
        spool_reader_note_damage(pieces->reader, "corrupt", stream->id);
        return false;
    }
    memset(live, 0, sizeof *live);
    memcpy(live, pieces->storage.items, MIN(extent->length, sizeof *live));
    return extent->position == pieces->position;
}

bool spool_pieces_next_record(struct spool_pieces *pieces, struct cursor *piece, uint8_t *type,
                              struct cursor *fields)
{
    for (;;) {
        while (!cursor_has_more(piece))
            if (!spool_pieces_next(pieces, piece))
                return false;
        *type = *piece->at++;
        *fields = cursor_take(piece, cursor_number(piece));
        if (!fields->bad)
            return true;
        note_skip(pieces, "malformed");
    }
}
