#include "merger/operation.h"

#include "base/hash.h"

#include <string.h>

struct operation operation_of(const struct timeline *timeline)
{
    const struct spool_call *call = timeline->call;
    const struct spool_signature *signature = &call->signature;
    return (struct operation){
        .name = signature->function->name,
        .traits = timeline->traits,
        .object = signature->object,
        .peer = signature->peer,
        .tag = signature->tag,
        .source = call->has_posted ? call->posted_source : signature->peer,
        .source_tag = call->has_posted ? call->posted_tag : signature->tag,
        .bytes = call->bytes,
        .collective = UNKNOWN,

    };
}

void operation_post(struct operation *operation, const struct timeline *timeline, uint64_t order)
{
    operation->is_active = true;
    operation->cancel_was_asked = operation->was_seen_done = false;
    operation->order = order;
    operation->site_key = timeline->ref.id == UNKNOWN ? 0 : timeline_site_key(timeline);
    operation->posted_by = timeline->ref;
    operation->shown_in = (struct call_ref){0, UNKNOWN};
    if (!(operation->traits & TRAIT_SENDS) &&
        (operation->traits & (TRAIT_NONBLOCKING | TRAIT_PERSISTENT)))
        operation->shown_in = timeline->ref;
    operation->posted_ns = timeline->begin_ns;
    operation->waiting_thread = UNKNOWN;
}

static struct endpoint endpoint_of(const struct operation *operation, enum endpoint_state state,
                                   int64_t comm, int32_t to, int32_t from, int32_t tag)
{
    return (struct endpoint){
        .channel = {key_pair((uint32_t)to, (uint32_t)from), (uint64_t)comm,
                    key_pair(operation->partitioned_number, (uint32_t)tag)},
        .order = operation->order,
        .post_id = operation->posted_by.id,
        .post_thread = operation->posted_by.thread,
        .waiting_thread = operation->waiting_thread,
        .state = state,
    };
}

static void end_send(struct merge *merge, const struct rank_input *input,
                     const struct operation *operation, int64_t comm, enum endpoint_state state)
{
    int32_t to = object_peer(input, operation->object, operation->peer);
    if (to == UNKNOWN || operation->tag < 0)
        return;
    struct endpoint send =
        endpoint_of(operation, state, comm, to, (int32_t)input->rank, operation->tag);
    send.time_ns = operation->posted_ns;
    send.bytes = operation->bytes;
    send.site_key = operation->site_key;
    shuffle_add(&merge->sends, merge_worker_of(merge, (uint32_t)to), &send);
}

/* MPICH's status for MPI_Isendrecv is that of some earlier receive. */
static struct spool_envelope what_arrived(const struct rank_input *input,
                                          const struct operation *operation, struct ending ending)
{
    struct spool_envelope envelope = {operation->source, operation->source_tag, BYTES_AS_SENT};
    uint32_t both_ways = TRAIT_SENDS | TRAIT_NONBLOCKING;
    if (ending.state != ENDPOINT_DONE)
        return envelope;
    if (envelope.source == SPOOL_PROC_NULL)
        envelope.bytes = 0;
    else if (operation->traits & TRAIT_PARTITIONED)
        envelope.bytes = operation->bytes;
    else if ((operation->traits & both_ways) != both_ways ||
             strcmp(input->definitions.library, "Open MPI") == 0)
        envelope = ending.envelope;
    return envelope;
}

/* When the call that ended an operation began to block, or UNKNOWN. */
static int64_t blocking_since(struct ending ending)
{
    return ending.call && !(ending.call->traits & TRAIT_POLLS) ? ending.call->begin_ns : UNKNOWN;
}

static void end_receive(struct merge *merge, const struct rank_input *input,
                        const struct operation *operation, int64_t comm, struct ending ending)
{
    struct spool_envelope envelope = what_arrived(input, operation, ending);
    int32_t from = object_peer(input, operation->object, envelope.source);
    int32_t tag = MAX(envelope.tag, UNKNOWN);
    merge_add_patch(merge, input->rank, operation->shown_in,
                    (struct patch){.kind = PATCH_RECEIVED,
                                   .comm = comm,
                                   .bytes = MAX(envelope.bytes, UNKNOWN),
                                   .peer = from,
                                   .tag = tag});
    if (comm == UNKNOWN || (from == UNKNOWN && envelope.source != SPOOL_ANY))
        return;

    struct endpoint receive =
        endpoint_of(operation, ending.state, comm, (int32_t)input->rank, from, tag);
    receive.bytes = envelope.bytes;
    receive.time_ns = ending.call ? ending.call->end_ns : UNKNOWN;
    receive.wait_begin_ns = blocking_since(ending);
    receive.done_id = ending.call ? ending.call->ref.id : receive.post_id;
    receive.done_thread = ending.call ? ending.call->ref.thread : receive.post_thread;
    if (from == UNKNOWN || tag == UNKNOWN)
        VEC_PUSH(merge->wildcards, receive);
    else
        sorter_add(&merge->receives, &receive);
}

static void end_collective(struct merge *merge, const struct rank_input *input,
                           const struct operation *operation, struct ending ending)
{
    enum { NUMBERS_TOGETHER = 64 };
    /* Not all members meet in a neighbourhood's, and a persistent one's starts have no numbers. */
    if ((operation->traits & (TRAIT_NEIGHBOURS | TRAIT_PERSISTENT)) ||
        object_size(input, operation->object) < 2)
        return;
    bool fans_out = (operation->traits & TRAIT_ROOTED) && (strcasestr(operation->name, "bcast") ||
                                                           strcasestr(operation->name, "scatter"));
    struct arrival arrival = {
        .sequence = operation->sequence,
        .number = (uint64_t)operation->collective,
        .begin_ns = (uint64_t)operation->posted_ns,
        .rank = input->rank,
        .wait_begin_ns = blocking_since(ending),
        .site_key = operation->site_key,
        .source = fans_out ? object_peer(input, operation->object, operation->peer) : UNKNOWN,
    };
    if (ending.call) {
        arrival.end_ns = ending.call->end_ns;
        arrival.id = ending.call->ref.id;
        arrival.thread = ending.call->ref.thread;
    }
    uint64_t owner = hash_add(arrival.sequence, arrival.number / NUMBERS_TOGETHER);
    shuffle_add(&merge->arrivals, (uint32_t)(owner % merge->team.workers), &arrival);
}

static void note_other_wait(struct merge *merge, const struct rank_input *input,
                            const struct operation *operation, int64_t comm)
{
    Sysprof__Wait wait = SYSPROF__WAIT__INIT;
    PROTO_SET(wait, rank, input->rank);
    PROTO_SET(wait, thread, (uint32_t)operation->waiting_thread);
    if (operation->collective != UNKNOWN &&
        !(operation->traits & (TRAIT_NEIGHBOURS | TRAIT_PERSISTENT))) {
        wait.name = (char *)operation->name;
        PROTO_SET(wait, kind,
                  operation->traits & TRAIT_TOGETHER ? SYSPROF__WAIT__KIND__TOGETHER
                                                     : SYSPROF__WAIT__KIND__COLLECTIVE);
        PROTO_SET(wait, comm, comm);
        PROTO_SET(wait, window, object_number(input, operation->object, OBJECT_WINDOW));
        PROTO_SET(wait, collective, operation->collective);
    }
    packet_put(&merge->request_waits, &wait);
}

void operation_end(struct merge *merge, const struct rank_input *input, struct operation *operation,
                   struct ending ending)
{
    if (!operation->is_active)
        return;
    operation->is_active = false;
    if (ending.state == ENDPOINT_DONE)
        operation->waiting_thread = UNKNOWN;
    int64_t comm = object_number(input, operation->object, OBJECT_COMMUNICATOR);
    bool sends = operation->traits & TRAIT_SENDS;
    bool receives = operation->traits & (TRAIT_RECEIVES | TRAIT_PROBES);
    if (sends)
        end_send(merge, input, operation, comm, ending.state);
    if (receives)
        end_receive(merge, input, operation, comm, ending);
    if (operation->collective != UNKNOWN)
        end_collective(merge, input, operation, ending);
    if (!sends && !receives && operation->waiting_thread != UNKNOWN)
        note_other_wait(merge, input, operation, comm);

    if ((operation->traits & (TRAIT_READS | TRAIT_ONE_SIDED)) == TRAIT_READS &&
        ending.state == ENDPOINT_DONE)
        merge_add_patch(merge, input->rank, operation->shown_in,
                        (struct patch){.kind = PATCH_RECEIVED,
                                       .comm = UNKNOWN,
                                       .bytes = ending.envelope.bytes,
                                       .peer = UNKNOWN,
                                       .tag = UNKNOWN});
}

void operation_show_start(struct merge *merge, const struct rank_input *input,
                          const struct operation *operation)
{
    bool sends = operation->traits & TRAIT_SENDS;
    if (operation->traits & TRAIT_RECEIVES)
        return;
    merge_add_patch(
        merge, input->rank, operation->posted_by,
        (struct patch){.kind = PATCH_SENT,
                       .comm = object_number(input, operation->object, OBJECT_COMMUNICATOR),
                       .bytes = operation->bytes,
                       .peer =
                           sends ? object_peer(input, operation->object, operation->peer) : UNKNOWN,
                       .tag = sends ? MAX(operation->tag, UNKNOWN) : UNKNOWN});
}
