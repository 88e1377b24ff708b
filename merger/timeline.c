#include "merger/timeline.h"

#include "base/hash.h"

void timeline_open(struct timeline *timeline, struct rank_input *input, uint32_t thread)
{
    *timeline = (struct timeline){.input = input, .ref.thread = (int32_t)thread};
    spool_calls_open(&timeline->calls, &input->reader, &input->definitions, thread);
}

void timeline_close(struct timeline *timeline)
{
    spool_calls_close(&timeline->calls);
}

bool rank_is_running(const struct rank_input *input)
{
    const struct spool_status *status = &input->reader.header.status;
    return input->reader.alive && !status->final_length && status->ending <= SPOOL_ENDED_FINALIZE;
}

bool rank_records_end_early(const struct rank_input *input)
{
    return input->reader.header.status.loss_errno || input->reader.is_cut_short;
}

bool timeline_advance(struct timeline *timeline)
{
    const struct spool_call *call;
    /* Where records end early, an open call may well have returned. */
    do
        call = spool_calls_next(&timeline->calls);
    while (call && !call->returned && !call->abandoned && rank_records_end_early(timeline->input));
    timeline->call = call;
    if (!call)
        return false;

    timeline->traits = call->signature.function->traits;
    bool is_hidden =
        call->signature.hidden && !(timeline->traits & (TRAIT_INITIALIZES | TRAIT_FINALIZES));
    timeline->ref.id = is_hidden ? UNKNOWN : timeline->next_id++;

    /* A thread's time never runs backwards, even where its clock changes source. */
    int64_t floor_ns = call->depth ? timeline->inner_floor_ns : timeline->floor_ns;
    timeline->begin_ns = MAX(rank_time(timeline->input, call->begin_ticks), floor_ns);
    int64_t end_ns = call->returned ? rank_time(timeline->input, call->end_ticks) : 0;
    end_ns = MAX(end_ns, timeline->begin_ns);
    timeline->end_ns = call->returned ? end_ns : UNKNOWN;
    timeline->inner_floor_ns = timeline->begin_ns;
    timeline->floor_ns = MAX(timeline->floor_ns, end_ns);
    return true;
}

uint64_t timeline_site_key(const struct timeline *timeline)
{
    const struct rank_input *input = timeline->input;
    const struct spool_signature *signature = &timeline->call->signature;
    uint64_t key = 0;
    if (signature->function != &spool_unknown_function)
        key = input->function_keys[signature->function - input->definitions.functions.items];
    if (signature->module)
        key += input->module_keys[signature->module - input->definitions.modules.items];
    return hash_add(key, signature->offset) | 1;
}

int64_t object_number(const struct rank_input *input, const struct spool_object *object,
                      enum spool_object_kind kind)
{
    return object && object->kind == kind
               ? input->objects[object - input->definitions.objects.items].number
               : UNKNOWN;
}

static const struct spool_object *members_of(const struct rank_input *input,
                                             const struct spool_object *object)
{
    return &input->definitions.objects.items[object->members_index];
}

int32_t object_peer(const struct rank_input *input, const struct spool_object *object, int32_t peer)
{
    if (!object || object_number(input, object, object->kind) == UNKNOWN)
        return UNKNOWN;
    if (peer == SPOOL_ROOT)
        return (int32_t)input->rank;
    const struct spool_object *members = members_of(input, object);
    return spool_group_member(members->remote.size ? &members->remote : &members->local, peer);
}

uint32_t object_size(const struct rank_input *input, const struct spool_object *object)
{
    const struct spool_object *members = members_of(input, object);
    return members->local.size + members->remote.size;
}
