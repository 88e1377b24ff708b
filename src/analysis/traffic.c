#include "analysis/traffic.h"

#include "base/macros.h"
#include "base/memory.h"

bool traffic_start(struct traffic *traffic, size_t ranks)
{
    traffic->ranks_a_cell = (ranks + MAX_MATRIX_SIDE - 1) / MAX_MATRIX_SIDE;
    traffic->side = (ranks + traffic->ranks_a_cell - 1) / traffic->ranks_a_cell;
    traffic->matrix = memory_zeroed(traffic->side * traffic->side, sizeof *traffic->matrix);
    traffic->by_sender = memory_zeroed(ranks, sizeof *traffic->by_sender);
    traffic->tiny_sent = memory_zeroed(ranks, sizeof *traffic->tiny_sent);
    return traffic->matrix && traffic->by_sender && traffic->tiny_sent;
}

static void add_flow(struct flow *sum, struct flow part)
{
    sum->count += part.count;
    sum->bytes += part.bytes;
}

static int compare_pairs(const void *left, const void *right)
{
    const struct pair *ours = left, *theirs = right;
    int order = COMPARE(theirs->flow.bytes, ours->flow.bytes);
    order = order ? order : COMPARE(theirs->flow.count, ours->flow.count);
    order = order ? order : COMPARE(ours->from, theirs->from);
    return order ? order : COMPARE(ours->to, theirs->to);
}

static void keep_greatest_pairs(struct traffic *traffic)
{
    VEC_SORT(traffic->pairs, compare_pairs);
    traffic->pairs.count = MIN(traffic->pairs.count, LISTED_PAIRS);
}

static void end_receiver(struct traffic *traffic)
{
    VEC_EACH (sender, traffic->senders) {
        struct pair pair = {*sender, traffic->receiver, traffic->by_sender[*sender]};
        add_flow(&traffic->matrix[pair.from / traffic->ranks_a_cell * traffic->side +
                                  pair.to / traffic->ranks_a_cell],
                 pair.flow);
        VEC_PUSH(traffic->pairs, pair);
        traffic->by_sender[*sender] = (struct flow){0};
    }
    traffic->senders.count = 0;
    if (traffic->pairs.count > (size_t)4 * LISTED_PAIRS)
        keep_greatest_pairs(traffic);
}

static void see_matched(struct traffic *traffic, const struct message_row *message)
{
    struct flow flow = {1, (uint64_t)MAX(message->bytes, 0)};
    traffic->matched++;
    traffic->bytes += flow.bytes;
    traffic->received_before_sent += message->recv_ns >= 0 && message->recv_ns < message->send_ns;
    if (message->bytes >= 0)
        add_flow(&traffic->sizes[flow.bytes ? 64 - __builtin_clzll(flow.bytes) : 0], flow);
    if (message->from < 0)
        return;
    if (!traffic->by_sender[message->from].count)
        VEC_PUSH(traffic->senders, (uint32_t)message->from);
    add_flow(&traffic->by_sender[message->from], flow);
    traffic->tiny_sent[message->from] += message->bytes >= 0 && flow.bytes <= TINY_MESSAGE_BYTES;
}

void traffic_see_block(struct traffic *traffic, const struct set_block *block)
{
    const struct message_row *rows = block->rows;
    if (block->head->rank != traffic->receiver)
        end_receiver(traffic);
    traffic->receiver = block->head->rank;
    for (const struct message_row *message = rows; message < rows + block->count; message++)
        if (message->send_id < 0)
            traffic->unmatched_receives++;
        else if (message->recv_id < 0)
            traffic->unmatched_sends++;
        else
            see_matched(traffic, message);
}

void traffic_conclude(struct traffic *traffic)
{
    end_receiver(traffic);
    keep_greatest_pairs(traffic);
}

void traffic_free(struct traffic *traffic)
{
    free(traffic->matrix);
    free(traffic->by_sender);
    free(traffic->tiny_sent);
    VEC_FREE(traffic->pairs);
    VEC_FREE(traffic->senders);
}
