#include "merger/matching.h"

#include "base/hash.h"

/* UNKNOWN for any. */
static int32_t sender_of(const struct endpoint *endpoint)
{
    return (int32_t)endpoint->channel.to_and_from;
}

static int32_t tag_of(const struct endpoint *endpoint)
{
    return (int32_t)endpoint->tag;
}

static void put_wait(struct matcher *matcher, const struct endpoint *endpoint, bool is_send,
                     bool has_partner)
{
    Sysprof__Wait wait = SYSPROF__WAIT__INIT;
    PROTO_SET(wait, rank, is_send ? (uint32_t)sender_of(endpoint) : matcher->rank);
    PROTO_SET(wait, thread, (uint32_t)endpoint->waiting_thread);
    PROTO_SET(wait, kind, is_send ? SYSPROF__WAIT__KIND__SEND : SYSPROF__WAIT__KIND__RECEIVE);
    PROTO_SET(wait, comm, (int64_t)endpoint->channel.comm);
    PROTO_SET(wait, peer, is_send ? (int32_t)matcher->rank : sender_of(endpoint));
    PROTO_SET(wait, tag, tag_of(endpoint));
    PROTO_SET(wait, has_partner, has_partner);
    packet_put(&matcher->merge->draft.message_waits, &wait);
}

ALWAYS_INLINE void note_wait(struct matcher *matcher, const struct endpoint *endpoint, bool is_send,
                             bool has_partner)
{
    if (endpoint && UNLIKELY(endpoint->waiting_thread != UNKNOWN))
        put_wait(matcher, endpoint, is_send, has_partner);
}

/* The last resort, where no fit of the clocks puts the receive after the send. */
static int64_t move_receive(struct matcher *matcher, int64_t send_ns, int64_t recv_ns)
{
    if (matcher->merge->job->settings.synchronization == SYNC_NO)
        return recv_ns;
    matcher->entry->moved_receives++;
    matcher->entry->longest_move_ns = MAX(matcher->entry->longest_move_ns, send_ns - recv_ns);
    return send_ns;
}

/* A side that was made during a pause is left out, like one that is missing. */
ALWAYS_INLINE void add_message(struct matcher *matcher, const struct endpoint *send,
                               const struct endpoint *receive)
{
    const struct endpoint *either = send ? send : receive;
    bool has_send = send && send->post_id != UNKNOWN;
    bool has_receive = receive && receive->done_id != UNKNOWN;
    struct sorted_message *message =
        has_send || has_receive ? sorter_place(&matcher->merge->draft.messages, sizeof *message)
                                : NULL;
    if (!message)
        return;
    int64_t send_ns = has_send ? send->time_ns : UNKNOWN;
    int64_t recv_ns = has_receive ? receive->time_ns : UNKNOWN;
    int64_t sent_bytes = has_send ? send->bytes : UNKNOWN;
    if (UNLIKELY(recv_ns < send_ns && recv_ns != UNKNOWN))
        recv_ns = move_receive(matcher, send_ns, recv_ns);
    message->time_ns = (uint64_t)(recv_ns == UNKNOWN ? MAX(send_ns, 0) : recv_ns);
    message->row = (struct message_row){
        .send_ns = send_ns,
        .recv_ns = recv_ns,
        .send_id = has_send ? send->post_id : UNKNOWN,
        .recv_id = has_receive ? receive->done_id : UNKNOWN,
        .post_id = has_receive ? receive->post_id : UNKNOWN,
        .from = sender_of(either),
        .comm = (int64_t)either->channel.comm,
        .tag = tag_of(either),
        .bytes = has_receive && receive->bytes != BYTES_AS_SENT ? receive->bytes : sent_bytes,
        .send_thread = has_send ? send->post_thread : UNKNOWN,
        .recv_thread = has_receive ? receive->done_thread : UNKNOWN,
        .post_thread = has_receive && receive->post_id != UNKNOWN ? receive->post_thread : UNKNOWN,
    };
}

static void note_lateness(struct matcher *matcher, const struct endpoint *send,
                          const struct endpoint *receive)
{
    struct call_ref call = {receive->done_thread, receive->done_id - receive->polling_rows};
    struct lateness lateness = {MIN(send->time_ns, receive->time_ns) - receive->wait_begin_ns,
                                sender_of(send), send->site_key};
    /* Some data move only while their sender is in MPI. */
    if (send->span_ns && was_held_until_awaited(receive->wait_begin_ns, send->time_ns,
                                                send->wait_begin_ns, receive->time_ns))
        lateness = (struct lateness){send->wait_begin_ns - receive->wait_begin_ns, sender_of(send),
                                     send->done_site_key};
    if (receive->wait_begin_ns == UNKNOWN || !lateness_is_real(lateness, matcher->rank, call))
        return;
    struct patch *patch = sorter_place(&matcher->merge->draft.late_peers.arrived, sizeof *patch);
    if (patch) {
        patch_address(patch, matcher->rank, call, PATCH_LATE_SENDER);
        patch->lateness = lateness;
    }
}

/* The data start to move when the receive is posted, or in many libraries only when it is awaited.
 */
static void note_late_receiver(struct matcher *matcher, const struct endpoint *send,
                               const struct endpoint *receive)
{
    int64_t done_ns = send->time_ns + send->span_ns,
            posted_ns = receive->time_ns - receive->span_ns;
    bool is_awaited_late = posted_ns <= send->wait_begin_ns;
    int64_t came_ns = is_awaited_late ? receive->wait_begin_ns : posted_ns;
    struct call_ref call = {send->done_thread, send->done_id - send->polling_rows};
    struct lateness lateness = {came_ns - send->wait_begin_ns, matcher->rank,
                                is_awaited_late ? receive->done_site_key : receive->site_key};
    uint32_t sender = (uint32_t)sender_of(send);
    if (came_ns > done_ns || !lateness_is_real(lateness, sender, call))
        return;
    struct patch *patch = shuffle_place(&matcher->merge->draft.late_peers,
                                        merge_worker_of(matcher->merge, sender), sizeof *patch);
    if (patch) {
        patch_address(patch, sender, call, PATCH_LATE_RECEIVER);
        patch->lateness = lateness;
    }
}

static uint64_t pattern_of(const struct endpoint *endpoint, int32_t sender, int32_t tag)
{
    return hash_add(hash_add(0, endpoint->channel.comm), key_pair((uint32_t)sender, (uint32_t)tag));
}

/* Chains those of one pattern through their site_key, which has no use without a sender. */
static void chain_wildcards(struct matcher *matcher)
{
    for (size_t place = (size_t)(matcher->wildcards_end - matcher->wildcards); place; place--) {
        struct endpoint *wildcard = &matcher->wildcards[place - 1];
        uint64_t pattern = pattern_of(wildcard, sender_of(wildcard), tag_of(wildcard));
        if (wildcard->bytes != BYTES_AS_SENT)
            continue;
        wildcard->site_key = map_get(&matcher->next_wildcards, pattern);
        map_put(&matcher->next_wildcards, pattern, place);
        if (!matcher->merge->has_every_call && wildcard->state != ENDPOINT_PROBE)
            map_put(&matcher->first_wildcards, pattern, place);
    }
}

/* A send that no known receive took may have gone to a wildcard that we never saw complete. Such
 * a wildcard is marked by a size of its own. */
static bool offer_to_wildcards(struct matcher *matcher, const struct endpoint *send,
                               uint64_t latest_order)
{
    const uint64_t patterns[] = {pattern_of(send, UNKNOWN, tag_of(send)),
                                 pattern_of(send, sender_of(send), UNKNOWN),
                                 pattern_of(send, UNKNOWN, UNKNOWN)};
    uint64_t first = UINT64_MAX, pattern = 0;
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        uint64_t place = map_get(&matcher->next_wildcards, patterns[i]);
        if (place && place < first) {
            first = place;
            pattern = patterns[i];
        }
    }
    if (first == UINT64_MAX || !matcher->wildcards)
        return false;
    struct endpoint *wildcard = &matcher->wildcards[first - 1];
    if (wildcard->site_key)
        map_put(&matcher->next_wildcards, pattern, wildcard->site_key);
    else
        map_remove(&matcher->next_wildcards, pattern);
    wildcard->bytes = UNKNOWN;
    matcher->is_in_doubt |= wildcard->order < latest_order;
    return true;
}

/* An earlier wildcard must have taken a message first, perhaps of this channel. Where records end
 * early, no send that is left over would tell. */
static bool follows_open_wildcard(const struct matcher *matcher, const struct endpoint *receive)
{
    const uint64_t patterns[] = {pattern_of(receive, UNKNOWN, tag_of(receive)),
                                 pattern_of(receive, sender_of(receive), UNKNOWN),
                                 pattern_of(receive, UNKNOWN, UNKNOWN)};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        uint64_t place = map_get(&matcher->first_wildcards, patterns[i]);
        if (place && matcher->wildcards[place - 1].order < receive->order)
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

static const struct bundle_reader *first_for(const struct endpoint_stream *stream, uint32_t rank)
{
    const struct bundle_reader *reader = endpoint_stream_first(stream);
    return reader && channel_to(&reader->endpoint.channel) == rank ? reader : NULL;
}

static void note_flight(struct matcher *matcher, const struct endpoint *send, uint32_t clock,
                        const struct endpoint *receive)
{
    struct clock_bounds *bounds = &matcher->merge->draft.bounds;
    uint32_t own_clock = matcher->entry->clock.number;
    if (!channels_match(&matcher->channel, &send->channel)) {
        clock_bounds_release(bounds, true);
        matcher->channel = send->channel;
        matcher->send_thread = send->post_thread;
        matcher->receive_thread = receive->post_thread;
        matcher->has_many_threads = false;
    }
    matcher->receive_order = receive->order;
    matcher->has_many_threads |= matcher->send_thread != send->post_thread ||
                                 matcher->receive_thread != receive->post_thread;
    if (!matcher->has_many_threads && bounds->cells && clock != own_clock &&
        send->time_ns != UNKNOWN)
        clock_bounds_hold(bounds, (struct clock_bound){clock, own_clock, send->time_ns,
                                                       receive->time_ns, 0, false});
}

void settle_pair(struct matcher *matcher, const struct endpoint *send, uint32_t clock,
                 const struct endpoint *receive)
{
    if (UNLIKELY(matcher->first_wildcards.count) && follows_open_wildcard(matcher, receive)) {
        matcher->left_unpaired |= receive->state == ENDPOINT_DONE;
        if (receive->state != ENDPOINT_PROBE)
            settle_unknown(matcher, send, true);
        settle_unknown(matcher, receive, false);
        return;
    }
    note_wait(matcher, receive, false, true);
    note_lateness(matcher, send, receive);
    if (receive->state == ENDPOINT_PROBE)
        return;
    if (receive->state == ENDPOINT_DONE)
        note_flight(matcher, send, clock, receive);
    if (receive->state == ENDPOINT_DONE && send->span_ns && receive->span_ns)
        note_late_receiver(matcher, send, receive);
    note_wait(matcher, send, true, true);
    add_message(matcher, send, receive->state == ENDPOINT_PENDING ? NULL : receive);
}

void settle_send(struct matcher *matcher, const struct endpoint *send)
{
    bool follows = channels_match(&matcher->channel, &send->channel);
    note_wait(matcher, send, true,
              offer_to_wildcards(matcher, send, follows ? matcher->receive_order : 0));
    add_message(matcher, send, NULL);
}

void settle_unknown(struct matcher *matcher, const struct endpoint *endpoint, bool is_send)
{
    note_wait(matcher, endpoint, is_send, true);
    if (endpoint->state != ENDPOINT_PROBE)
        add_message(matcher, is_send ? endpoint : NULL, is_send ? NULL : endpoint);
}

void settle_receive(struct matcher *matcher, const struct endpoint *receive, bool has_partner)
{
    /* Its send went past the tracer, and so may have any before it: that would shift the pairs. */
    if (receive->state == ENDPOINT_DONE && matcher->merge->has_every_call &&
        channels_match(&matcher->channel, &receive->channel)) {
        matcher->lacks_sends = true;
        clock_bounds_release(&matcher->merge->draft.bounds, false);
    }
    note_wait(matcher, receive, false, has_partner);
    if (receive->state == ENDPOINT_DONE || (!has_partner && receive->state != ENDPOINT_PROBE))
        add_message(matcher, NULL, receive);
}

static void pair_endpoints(struct matching *matching, struct matcher *matcher)
{
    while (merge_goes_on(matcher->merge)) {
        const struct bundle_reader *sender = first_for(&matching->sends, matcher->rank);
        const struct bundle_reader *receiver = first_for(&matching->receives, matcher->rank);
        if (!sender && !receiver)
            return;
        int order = sender && receiver
                        ? compare_channels(&sender->endpoint.channel, &receiver->endpoint.channel)
                        : (sender ? -1 : 1);
        const struct channel *channel = &(order < 0 ? sender : receiver)->endpoint.channel;
        if (matcher->merge->pairs_by_class) {
            match_class(matching, matcher, *channel);
            continue;
        }
        int64_t count = MIN(order <= 0 ? bundle_reader_repeats(sender) : INT64_MAX,
                            order >= 0 ? bundle_reader_repeats(receiver) : INT64_MAX);
        /* Each of them may have gone to a wildcard. */
        if (order < 0)
            count = MAX(count - (matcher->wildcards_end - matcher->wildcards), 1);
        if (order == 0)
            settle_pair(matcher, &sender->endpoint, sender->clock, &receiver->endpoint);
        else if (order < 0)
            settle_send(matcher, &sender->endpoint);
        else
            settle_receive(matcher, &receiver->endpoint, false);
        if (order < 0 || (order == 0 && receiver->endpoint.state != ENDPOINT_PROBE))
            endpoint_stream_drop(&matching->sends, count);
        if (order >= 0)
            endpoint_stream_drop(&matching->receives, count);
        matcher->merge->work_done += order >= 0;
    }
}

void match_rank(struct matching *matching, struct rank_entry *entry)
{
    struct merge *merge = matching->merge;
    struct matcher matcher = {
        .merge = merge, .entry = entry, .rank = entry->rank, .channel.to_and_from = UINT64_MAX};
    for (; matching->next_wildcard < merge->draft.wildcards.count; matching->next_wildcard++) {
        struct endpoint *wildcard = &merge->draft.wildcards.items[matching->next_wildcard];
        if (channel_to(&wildcard->channel) != entry->rank)
            break;
        matcher.wildcards = matcher.wildcards ? matcher.wildcards : wildcard;
        matcher.wildcards_end = wildcard + 1;
    }
    entry->moved_receives = entry->longest_move_ns = 0;
    if (matcher.wildcards)
        chain_wildcards(&matcher);
    pair_endpoints(matching, &matcher);
    clock_bounds_release(&merge->draft.bounds, true);
    map_free(&matcher.next_wildcards);
    map_free(&matcher.first_wildcards);
    for (struct endpoint *wildcard = matcher.wildcards; wildcard < matcher.wildcards_end;
         wildcard++)
        settle_receive(&matcher, wildcard, wildcard->bytes != BYTES_AS_SENT);
    if (matcher.lacks_sends)
        merge_warn(merge, WARN_LOSS,
                   "rank %u received more messages than were seen being sent, as when a library "
                   "calls PMPI_Send, so those like them may be paired with a later send",
                   entry->rank);
    if (matcher.left_unpaired)
        merge_warn(merge, WARN_NOTE,
                   "the records end before rank %u learns the sender of a wildcard receive, so "
                   "later messages that it could have taken are not paired",
                   entry->rank);
    else if (matcher.is_in_doubt)
        merge_warn(merge, WARN_LOSS,
                   "rank %u never learnt the sender of a wildcard receive, so later messages "
                   "like the one that it took may be paired with the send before their own",
                   entry->rank);
}
