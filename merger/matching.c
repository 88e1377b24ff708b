/* Pairs sends with receives at the receiver's worker: within a channel, the nth send that was
 * posted goes with the nth receive. */
#include "merger/merge.h"

struct matcher {
    struct merge *merge;
    uint32_t rank;
    struct endpoint *wildcards, *wildcards_end; /* this rank's */
    uint64_t written;
    bool is_in_doubt;
};

/* UNKNOWN for any. */
static int32_t sender_of(const struct endpoint *endpoint)
{
    return (int32_t)endpoint->channel.to_and_from;
}

static int32_t tag_of(const struct endpoint *endpoint)
{
    return (int32_t)endpoint->channel.tag;
}

static bool covers(const struct endpoint *wildcard, const struct endpoint *other)
{
    return wildcard->channel.comm == other->channel.comm &&
           (sender_of(wildcard) == UNKNOWN || sender_of(wildcard) == sender_of(other)) &&
           (tag_of(wildcard) == UNKNOWN || tag_of(wildcard) == tag_of(other));
}

static void note_wait(struct matcher *matcher, const struct endpoint *endpoint, bool is_send,
                      bool has_partner)
{
    if (!endpoint || endpoint->waiting_thread == UNKNOWN)
        return;
    Sysprof__Wait wait = SYSPROF__WAIT__INIT;
    PROTO_SET(wait, rank, is_send ? (uint32_t)sender_of(endpoint) : matcher->rank);
    PROTO_SET(wait, thread, (uint32_t)endpoint->waiting_thread);
    PROTO_SET(wait, kind, is_send ? SYSPROF__WAIT__KIND__SEND : SYSPROF__WAIT__KIND__RECEIVE);
    PROTO_SET(wait, comm, (int64_t)endpoint->channel.comm);
    PROTO_SET(wait, peer, is_send ? (int32_t)matcher->rank : sender_of(endpoint));
    PROTO_SET(wait, tag, tag_of(endpoint));
    PROTO_SET(wait, has_partner, has_partner);
    packet_put(&matcher->merge->message_waits, &wait);
}

/* A side that was made during a pause is left out, like one that is missing. */
static void add_message(struct matcher *matcher, const struct endpoint *send,
                        const struct endpoint *receive)
{
    const struct endpoint *either = send ? send : receive;
    struct message_row row = {UNKNOWN,
                              UNKNOWN,
                              UNKNOWN,
                              UNKNOWN,
                              UNKNOWN,
                              sender_of(either),
                              (int64_t)either->channel.comm,
                              tag_of(either),
                              UNKNOWN,
                              UNKNOWN,
                              UNKNOWN,
                              UNKNOWN};
    if (send && send->post_id != UNKNOWN) {
        row.send_ns = send->time_ns;
        row.send_id = send->post_id;
        row.send_thread = send->post_thread;
        row.bytes = send->bytes;
    }
    if (receive && receive->done_id != UNKNOWN) {
        row.recv_ns = receive->time_ns;
        row.recv_id = receive->done_id;
        row.recv_thread = receive->done_thread;
        row.post_id = receive->post_id;
        row.post_thread = receive->post_id == UNKNOWN ? UNKNOWN : receive->post_thread;
        row.bytes = receive->bytes == BYTES_AS_SENT ? row.bytes : receive->bytes;
    }
    uint64_t time_ns = (uint64_t)(row.recv_ns == UNKNOWN ? row.send_ns : row.recv_ns);
    if (row.send_id != UNKNOWN || row.recv_id != UNKNOWN)
        sorter_add(&matcher->merge->messages,
                   &(struct sorted_message){matcher->rank, time_ns, matcher->written++, row});
}

static void note_lateness(struct matcher *matcher, const struct endpoint *send,
                          const struct endpoint *receive)
{
    if (receive->wait_begin_ns != UNKNOWN)
        merge_add_wait(
            matcher->merge, matcher->rank,
            (struct call_ref){receive->done_thread, receive->done_id},
            (struct patch){.kind = PATCH_LATE_SENDER,
                           .wait_ns = MIN(send->time_ns, receive->time_ns) - receive->wait_begin_ns,
                           .late_rank = sender_of(send),
                           .late_site_key = send->site_key});
}

/* A send that no known receive took may have gone to a wildcard that we never saw complete. Such
 * a wildcard is marked by a size of its own. */
static bool offer_to_wildcards(struct matcher *matcher, const struct endpoint *send,
                               uint64_t latest_order)
{
    for (struct endpoint *wildcard = matcher->wildcards; wildcard < matcher->wildcards_end;
         wildcard++) {
        if (wildcard->bytes != BYTES_AS_SENT || !covers(wildcard, send))
            continue;
        wildcard->bytes = UNKNOWN;
        matcher->is_in_doubt |= wildcard->order < latest_order;
        return true;
    }
    return false;
}

static int compare_channels(const struct channel *left, const struct channel *right)
{
    if (left->to_and_from != right->to_and_from)
        return COMPARE(left->to_and_from, right->to_and_from);
    return left->comm != right->comm ? COMPARE(left->comm, right->comm)
                                     : COMPARE(left->tag, right->tag);
}

static const struct endpoint *first_for(const struct sorter *sorter, uint32_t rank)
{
    const struct endpoint *endpoint = sorter_first(sorter);
    return endpoint && channel_to(&endpoint->channel) == rank ? endpoint : NULL;
}

/* Either may be NULL. `previous` is the last receive that was paired. */
static void settle(struct matcher *matcher, const struct endpoint *send,
                   const struct endpoint *receive, const struct endpoint *previous)
{
    bool is_taken = receive != NULL;
    if (send && !receive) {
        bool follows = compare_channels(&previous->channel, &send->channel) == 0;
        is_taken = offer_to_wildcards(matcher, send, follows ? previous->order : 0);
    }
    note_wait(matcher, receive, false, send != NULL);
    if (send && receive)
        note_lateness(matcher, send, receive);
    if (receive && receive->state == ENDPOINT_PROBE)
        return;
    note_wait(matcher, send, true, is_taken);
    add_message(matcher, send,
                send && receive && receive->state == ENDPOINT_PENDING ? NULL : receive);
}

static void match_rank(struct matcher *matcher)
{
    struct sorter *sends = &matcher->merge->sends.arrived, *receives = &matcher->merge->receives;
    struct endpoint previous = {0};
    while (merge_goes_on(matcher->merge)) {
        const struct endpoint *send = first_for(sends, matcher->rank);
        const struct endpoint *receive = first_for(receives, matcher->rank);
        if (!send && !receive)
            break;
        int order =
            send && receive ? compare_channels(&send->channel, &receive->channel) : (send ? -1 : 1);
        settle(matcher, order <= 0 ? send : NULL, order >= 0 ? receive : NULL, &previous);
        if (order == 0 && receive->state == ENDPOINT_DONE)
            previous = *receive;
        if (order < 0 || (order == 0 && receive->state != ENDPOINT_PROBE))
            sorter_drop(sends);
        if (order >= 0)
            sorter_drop(receives);
    }
    for (struct endpoint *wildcard = matcher->wildcards; wildcard < matcher->wildcards_end;
         wildcard++) {
        bool has_partner = wildcard->bytes != BYTES_AS_SENT;
        note_wait(matcher, wildcard, false, has_partner);
        if (wildcard->state == ENDPOINT_DONE || (!has_partner && wildcard->state != ENDPOINT_PROBE))
            add_message(matcher, NULL, wildcard);
    }
}

void match_messages(struct merge *merge)
{
    shuffle_deliver(&merge->sends);
    sorter_sort(&merge->receives);
    size_t next_wildcard = 0;
    VEC_EACH (input, merge->ranks) {
        struct matcher matcher = {.merge = merge, .rank = input->rank};
        for (; next_wildcard < merge->wildcards.count; next_wildcard++) {
            struct endpoint *wildcard = &merge->wildcards.items[next_wildcard];
            if (channel_to(&wildcard->channel) != input->rank)
                break;
            matcher.wildcards = matcher.wildcards ? matcher.wildcards : wildcard;
            matcher.wildcards_end = wildcard + 1;
        }
        match_rank(&matcher);
        if (matcher.is_in_doubt)
            merge_warn(merge, WARN_LOSS,
                       "rank %u never learnt the sender of a wildcard receive, so later messages "
                       "like the one that it took may be paired with the send before their own",
                       input->rank);
    }
    shuffle_free(&merge->sends);
    sorter_free(&merge->receives);
    sorter_sort(&merge->messages);
}
