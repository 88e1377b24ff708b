/* Blocks compressed with zstd. A message's times nearly always follow from those of the call that
 * completed it, which zstd cannot see, so those are subtracted first. */
#ifndef SYSPROF_PROTO_COMPRESSION_H
#define SYSPROF_PROTO_COMPRESSION_H

#include "proto/columns.h"

bool compression_is_built(void);

struct compressor;
struct compressor *compressor_new(void);
void compressor_free(struct compressor *compressor);

/* These replace `out`. `packet` is a block's, with its tag and length. */
bool compressor_run(struct compressor *compressor, struct cursor packet, byte_vec *out);
bool decompress(struct cursor frame, size_t most_bytes, byte_vec *out);

/* Adds the calls' times to the messages that they completed, or with a `sign` of -1 subtracts
 * them. sysprof.proto has the rule. */
static inline void shift_messages(struct message_row *messages, size_t count,
                                  const Sysprof__Block *head, const struct call_row *calls,
                                  int sign)
{
    for (struct message_row *message = messages; message < messages + count; message++) {
        uint64_t place = (uint64_t)message->recv_id - head->first_row;
        if (message->recv_thread != head->thread || place >= head->rows)
            continue;
        const struct call_row *call = &calls[place];
        cell end = (cell)call->begin_ns + (cell)call->duration_ns, came = end;
        for (const struct call_row *near = call - (place > 0); near <= call; near++)
            if (near->wait_ns != UNKNOWN && near->late_rank == message->from)
                came = (cell)near->begin_ns + (cell)near->wait_ns;
        message->recv_ns = (int64_t)((cell)message->recv_ns + (cell)sign * end);
        message->send_ns = (int64_t)((cell)message->send_ns + (cell)sign * came);
    }
}

#endif
