/* Finds what is left of a stream whose slots are used again and again. */
#ifndef SYSPROF_SPOOL_RING_READER_H
#define SYSPROF_SPOOL_RING_READER_H

#include "spool/reader.h"

/* Puts the extents in order, without repeats. A running rank's are checked, and kept in `copies`,
 * before it can overwrite them. */
void ring_order_extents(struct spool_reader *reader, struct spool_stream_index *stream,
                        byte_vec *copies);

/* Once the tail has been trimmed: keeps the newest unbroken stretch that has an opening. */
void ring_keep_newest(struct spool_stream_index *stream, const byte_vec *copies);

#endif
