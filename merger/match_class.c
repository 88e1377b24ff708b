/* Pairs messages after a ring has wrapped. Each end knows how many it dropped of a class of tags,
 * and a sum over those tags. From the first point at which both ends have the same count and sum,
 * they have seen the same messages, and the rest pair by tag as usual. Nothing before it is paired.
 */
#include "merger/matching.h"

#include "spool/digest.h"

enum { MAX_EARLY_SENDS = 1 << 16 };

struct side {
    struct endpoint_stream *stream;
    const struct channel *channel;
    uint64_t count;
    uint32_t sum;
};

/* A send that was passed in looking for another tag. */
struct early_send {
    struct endpoint endpoint;
    uint32_t clock, next, last; /* of its tag, from 1 */
    int64_t left;               /* of those that it stands for */
};

struct early_sends {
    VEC(struct early_send) list;
    struct map first_by_tag;
};

static const struct bundle_reader *head_of(const struct side *side)
{
    const struct bundle_reader *reader = endpoint_stream_first(side->stream);
    return reader && channels_match(&reader->endpoint.channel, side->channel) ? reader : NULL;
}

static void pass_some(struct side *side, int64_t count)
{
    const struct endpoint *endpoint = &head_of(side)->endpoint;
    if (endpoint->state == ENDPOINT_DROPPED) {
        side->count += (uint64_t)endpoint->bytes;
        side->sum += (uint32_t)endpoint->time_ns;
    } else if (endpoint->state != ENDPOINT_PROBE) {
        side->count += (uint64_t)count;
        side->sum += (uint32_t)count * digest_tag_mark((int32_t)endpoint->tag);
    }
    endpoint_stream_drop(side->stream, count);
}

static void pass(struct side *side)
{
    pass_some(side, 1);
}

static void pass_unknown(struct matcher *matcher, struct side *side, bool is_send)
{
    settle_unknown(matcher, &head_of(side)->endpoint, is_send);
    pass(side);
}

static bool find_common_point(struct matcher *matcher, struct side *sends, struct side *receives)
{
    while (head_of(sends) && head_of(sends)->endpoint.state == ENDPOINT_DROPPED)
        pass(sends);
    while (head_of(receives) && head_of(receives)->endpoint.state == ENDPOINT_DROPPED)
        pass(receives);
    while (sends->count != receives->count || sends->sum != receives->sum) {
        bool takes_send = sends->count <= receives->count;
        if (!head_of(takes_send ? sends : receives) || !merge_goes_on(matcher->merge))
            return false;
        pass_unknown(matcher, takes_send ? sends : receives, takes_send);
    }
    return true;
}

static bool hold(struct early_sends *early, const struct bundle_reader *sender)
{
    uint32_t position = (uint32_t)early->list.count + 1;
    uint64_t tag = (uint64_t)sender->endpoint.tag;
    if (position > MAX_EARLY_SENDS ||
        !VEC_PUSH(early->list, (struct early_send){sender->endpoint, sender->clock, 0, position,
                                                   bundle_reader_repeats(sender)}))
        return false;
    struct early_send *first = VEC_AT(early->list, map_get(&early->first_by_tag, tag));
    if (!first)
        return map_put(&early->first_by_tag, tag, position);
    early->list.items[first->last - 1].next = position;
    first->last = position;
    return true;
}

static void release(struct early_sends *early, struct early_send *first)
{
    uint64_t tag = (uint64_t)first->endpoint.tag;
    if (--first->left)
        return;
    if (first->next) {
        early->list.items[first->next - 1].last = first->last;
        map_put(&early->first_by_tag, tag, first->next);
    } else {
        map_remove(&early->first_by_tag, tag);
    }
    if (!early->first_by_tag.count)
        early->list.count = 0;
}

/* False if its send lies too far ahead. */
static bool match_receive(struct matcher *matcher, struct early_sends *early, struct side *sends,
                          const struct endpoint *receive)
{
    struct early_send *held =
        VEC_AT(early->list, map_get(&early->first_by_tag, (uint64_t)receive->tag));
    const struct bundle_reader *sender = NULL;
    for (; !held && (sender = head_of(sends)) && sender->endpoint.tag != receive->tag;
         pass_some(sends, bundle_reader_repeats(sender)))
        if (!hold(early, sender))
            return false;
    if (held || sender)
        settle_pair(matcher, held ? &held->endpoint : &sender->endpoint,
                    held ? held->clock : sender->clock, receive);
    else
        settle_receive(matcher, receive, false);
    if (held && receive->state != ENDPOINT_PROBE)
        release(early, held);
    else if (sender && receive->state != ENDPOINT_PROBE)
        pass(sends);
    return true;
}

static void settle_left_send(struct matcher *matcher, const struct endpoint *send, bool is_in_step)
{
    if (is_in_step)
        settle_send(matcher, send);
    else
        settle_unknown(matcher, send, true);
}

void match_class(struct matching *matching, struct matcher *matcher, struct channel channel)
{
    struct side sends = {&matching->sends, &channel, 0, 0},
                receives = {&matching->receives, &channel, 0, 0};
    struct early_sends early = {0};
    bool is_in_step = find_common_point(matcher, &sends, &receives);
    for (; head_of(&receives) && merge_goes_on(matcher->merge);
         pass(&receives), matcher->merge->work_done++) {
        is_in_step =
            is_in_step && match_receive(matcher, &early, &sends, &head_of(&receives)->endpoint);
        if (!is_in_step)
            settle_unknown(matcher, &head_of(&receives)->endpoint, false);
    }
    VEC_EACH (held, early.list)
        if (held->left)
            settle_left_send(matcher, &held->endpoint, is_in_step);
    for (; head_of(&sends) && merge_goes_on(matcher->merge); pass(&sends))
        settle_left_send(matcher, &head_of(&sends)->endpoint, is_in_step);
    VEC_FREE(early.list);
    map_free(&early.first_by_tag);
}
