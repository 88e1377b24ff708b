#include "spool/calls.h"

#include "base/macros.h"
#include "base/memory.h"

#include <string.h>

/* A call with more than this many inside it is handed on without its end. */
enum { MAX_QUEUED_CALLS = 1 << 16 };

const struct spool_function spool_unknown_function = {"unknown", 0};

void spool_calls_open(struct spool_calls *calls, struct spool_reader *reader,
                      const struct spool_definitions *definitions, uint32_t stream)
{
    *calls = (struct spool_calls){
        .pieces = {.reader = reader, .stream = spool_reader_stream(reader, stream)},
        .definitions = definitions,
        .signatures = memory_zeroed(SPOOL_SIGNATURES, sizeof *calls->signatures),
        .after_loss = definitions->incomplete,
    };
    calls->finished = !calls->signatures || !calls->pieces.stream;
}

void spool_calls_close(struct spool_calls *calls)
{
    memory_free(calls->signatures);
    VEC_FREE(calls->pieces.storage);
    VEC_FREE(calls->queue);
    VEC_FREE(calls->requests);
    VEC_FREE(calls->usages);
    VEC_FREE(calls->flushes);
    VEC_FREE(calls->losses);
    VEC_FREE(calls->awaited);
    VEC_FREE(calls->counts);
}

bool spool_calls_open_fed(struct spool_calls *calls,
                          const struct spool_function *(*find_function)(uint32_t id))
{
    *calls = (struct spool_calls){.find_function = find_function,
                                  .signatures =
                                      memory_zeroed(SPOOL_SIGNATURES, sizeof *calls->signatures)};
    return calls->signatures;
}

void spool_calls_feed(struct spool_calls *calls, struct cursor piece)
{
    calls->after_loss |= calls->piece.bad;
    calls->piece = piece;
}

static const struct spool_object *find_object(const struct spool_calls *calls, uint64_t id)
{
    long index =
        calls->definitions ? spool_definitions_find(calls->definitions, SPOOL_OBJECT, id) : -1;
    return index < 0 ? NULL : &calls->definitions->objects.items[index];
}

static uint32_t next_serial(struct spool_calls *calls)
{
    return ++calls->serial ? calls->serial : ++calls->serial;
}

struct spool_signature spool_calls_resolve(struct spool_calls *calls, const struct spool_poll *raw)
{
    const struct spool_definitions *definitions = calls->definitions;
    struct spool_signature signature = {
        .function = definitions ? &spool_unknown_function : calls->find_function(raw->function),
        .object = find_object(calls, raw->object),
        .offset = raw->offset,
        .peer = raw->peer,
        .tag = raw->tag,
        .function_id = raw->function,
        .module_id = raw->module,
        .object_id = raw->object,
        .serial = next_serial(calls),
        .hidden = raw->hidden,
    };
    if (!definitions)
        return signature;
    long function = spool_definitions_find(definitions, SPOOL_FUNCTION, raw->function);
    long module = spool_definitions_find(definitions, SPOOL_MODULE, raw->module);
    if (function < 0) {
        calls->after_loss = true;
        spool_reader_note_damage(calls->pieces.reader, "missing", SPOOL_DEFINITIONS_STREAM);
    } else {
        signature.function = &definitions->functions.items[function];
    }
    signature.module = module < 0 ? NULL : &definitions->modules.items[module];
    return signature;
}

static struct spool_poll take_signature(struct cursor *in)
{
    struct spool_poll raw = {0};
    raw.function = (uint32_t)cursor_number(in);
    raw.module = (uint32_t)cursor_number(in);
    raw.offset = cursor_number(in);
    raw.object = (uint32_t)cursor_number(in);
    raw.peer = (int32_t)cursor_signed(in);
    raw.tag = (int32_t)cursor_signed(in);
    raw.hidden = (uint32_t)cursor_number(in);
    return raw;
}

ALWAYS_INLINE struct spool_request *take_handle(struct spool_calls *calls, struct cursor *in)
{
    uint8_t byte = 0;
    if (LIKELY(cursor_has_more(in)))
        byte = *in->at++;
    else
        cursor_reject(in);
    struct spool_request *slot = &calls->handles[byte % SPOOL_HANDLE_SLOTS];
    if (byte >= SPOOL_HANDLE_SLOTS)
        slot->handle = calls->handle += (uint64_t)cursor_signed(in);
    return slot;
}

ALWAYS_INLINE struct spool_envelope take_envelope(struct cursor *in)
{
    struct spool_envelope envelope;
    envelope.source = (int32_t)cursor_signed(in);
    envelope.tag = (int32_t)cursor_signed(in);
    envelope.bytes = (int64_t)(cursor_number(in) & INT64_MAX) - 1;
    return envelope;
}

ALWAYS_INLINE struct spool_call *
add_call(struct spool_calls *calls, const struct spool_signature *signature, uint64_t begin_ticks)
{
    if (!VEC_RESERVE(calls->queue, calls->queue.count + 1))
        return NULL;
    struct spool_call *call = &calls->queue.items[calls->queue.count++];
    memset(&call->first_request, 0, sizeof *call - offsetof(struct spool_call, first_request));
    call->signature = *signature;
    call->begin_ticks = begin_ticks;
    call->count = 1;
    call->bytes = -1;
    call->received = (struct spool_envelope){0};
    call->created = NULL;
    call->depth = (uint8_t)calls->depth;
    return call;
}

/* NULL if it is malformed. */
ALWAYS_INLINE struct spool_call *take_enter(struct spool_calls *calls, uint8_t type,
                                            struct cursor *in)
{
    unsigned slot = cursor_has_more(in) ? (type & 0x7fU) << 8 | *in->at++ : SPOOL_SIGNATURES;
    uint64_t ticks = calls->ticks += cursor_number(in);
    bool is_valid = !in->bad && slot < SPOOL_SIGNATURES && calls->signatures[slot].function &&
                    calls->depth < SPOOL_MAX_DEPTH;
    struct spool_call *call = is_valid ? add_call(calls, &calls->signatures[slot], ticks) : NULL;
    if (!call)
        cursor_reject(in);
    return call;
}

/* Polls that alternated share their run's span, so that calls on a thread never overlap. */
static void add_polls(struct spool_calls *calls, const struct spool_live *run)
{
    uint64_t span = run->poll_end_ticks - MIN(run->poll_begin_ticks, run->poll_end_ticks);
    double total_weight = 0, weight = 0;
    unsigned kinds = 0;
    for (unsigned i = 0; i < run->poll_count; i++) {
        kinds += run->polls[i].count > 0;
        total_weight += run->polls[i].count ? (double)run->polls[i].inside_ticks + 1 : 0;
    }
    uint64_t begin = run->poll_begin_ticks;
    for (unsigned i = 0, left = kinds; i < run->poll_count; i++) {
        const struct spool_poll *poll = &run->polls[i];
        struct spool_signature signature = spool_calls_resolve(calls, poll);
        struct spool_call *call = poll->count ? add_call(calls, &signature, begin) : NULL;
        if (!call)
            continue;
        weight += (double)poll->inside_ticks + 1;
        double share = MIN((double)span * (weight / total_weight), (double)INT64_MAX);
        begin = run->poll_begin_ticks + (--left ? (uint64_t)share : span);
        call->end_ticks = begin;
        call->count = poll->count;
        call->inside_ticks = poll->inside_ticks;
        call->returned = call->folded = true;
        call->interleaved = kinds > 1;
        unsigned kind = kinds - left - 1;
        if (kind < calls->poll_counts) {
            call->counts_start = kind ? calls->poll_counts_ends[kind - 1] : 0;
            call->counts_end = calls->poll_counts_ends[kind];
        }
    }
    calls->poll_counts = 0;
}

static void read_polls(struct spool_calls *calls, struct cursor *in)
{
    struct spool_live run;
    run.poll_begin_ticks = calls->ticks += cursor_number(in);
    run.poll_end_ticks = calls->ticks += cursor_number(in);
    run.poll_count = cursor_number_up_to(in, SPOOL_MAX_POLLS);
    for (unsigned i = 0; i < run.poll_count; i++) {
        run.polls[i] = take_signature(in);
        run.polls[i].count = cursor_number(in);
        run.polls[i].inside_ticks = cursor_number(in);
    }
    if (!in->bad)
        add_polls(calls, &run);
}

ALWAYS_INLINE void add_request(struct spool_calls *calls, struct spool_call *call,
                               const struct spool_request *slot, enum spool_outcome outcome)
{
    if (call->first_request + call->request_count != calls->requests.count) {
        call->first_request = (uint32_t)calls->requests.count;
        call->request_count = 0;
    }
    if (!VEC_RESERVE(calls->requests, calls->requests.count + 1))
        return;
    calls->requests.items[calls->requests.count++] =
        (struct spool_request){slot->handle, outcome, slot->envelope};
    call->request_count++;
}

/* Inside a call, these are nearly all records. False for any other type. */
ALWAYS_INLINE bool read_common_detail(struct spool_calls *calls, struct spool_call *call,
                                      uint8_t type, struct cursor *in)
{
    if (type == SPOOL_REQUEST) {
        call->request = take_handle(calls, in)->handle;
        call->has_request = true;
    } else if (type == SPOOL_COMPLETED_AGAIN) {
        add_request(calls, call, take_handle(calls, in), OUTCOME_DONE);
    } else if (type == SPOOL_BYTES) {
        call->bytes = (int64_t)(cursor_number(in) & INT64_MAX);
    } else {
        return false;
    }
    return true;
}

ALWAYS_INLINE void read_exit(struct spool_calls *calls, struct spool_call *call, struct cursor *in)
{
    call->end_ticks = calls->ticks += cursor_number(in);
    call->returned = !in->bad;
}

/* A record that belongs to the innermost open call. */
static void read_detail(struct spool_calls *calls, uint8_t type, struct cursor *in)
{
    long position = calls->depth ? calls->open[calls->depth - 1] : -1;
    struct spool_call *call = position < 0 ? &calls->orphan : &calls->queue.items[position];
    struct spool_request *slot;
    uint32_t outcome;

    switch (type) {
    case SPOOL_EXIT:
        read_exit(calls, call, in);
        calls->depth -= calls->depth > 0;
        break;
    case SPOOL_ABANDONED:
        call->abandoned = true;
        calls->depth -= calls->depth > 0;
        break;
    case SPOOL_MESSAGE:
        call->message = take_handle(calls, in)->handle;
        call->has_message = true;
        break;
    case SPOOL_RECEIVED:
        call->received = take_envelope(in);
        call->has_received = true;
        break;
    case SPOOL_POSTED:
        call->posted_source = (int32_t)cursor_signed(in);
        call->posted_tag = (int32_t)cursor_signed(in);
        call->has_posted = true;
        break;
    case SPOOL_COMPLETED:
        slot = take_handle(calls, in);
        outcome = cursor_number_up_to(in, OUTCOME_FAILED);
        slot->envelope = take_envelope(in);
        add_request(calls, call, slot, outcome);
        break;
    case SPOOL_STARTED:
        add_request(calls, call, take_handle(calls, in), OUTCOME_STARTED);
        break;
    case SPOOL_REPLACED:
        add_request(calls, call, take_handle(calls, in), OUTCOME_REPLACED);
        break;
    case SPOOL_FAILED:
        call->failed = true;
        break;
    case SPOOL_CREATED:
        call->created = find_object(calls, cursor_number(in));
        break;
    default:
        if (!read_common_detail(calls, call, type, in))
            cursor_reject(in);
    }
}

static struct spool_call *add_restored(struct spool_calls *calls,
                                       const struct spool_function *function)
{
    struct spool_signature signature = {
        .function = function, .serial = next_serial(calls), .hidden = true};
    struct spool_call *call = add_call(calls, &signature, calls->ticks);
    if (call) {
        call->end_ticks = calls->ticks;
        call->returned = call->is_restored = true;
    }
    return call;
}

static void read_summary(struct spool_calls *calls, struct cursor fields, struct cursor *in)
{
    struct spool_call *call = calls->depth ? NULL : add_restored(calls, &spool_unknown_function);
    if (!call) {
        cursor_reject(in);
        return;
    }
    call->end_ticks = calls->ticks += cursor_number(&fields);
    call->is_summary = true;
    calls->summary = fields;
}

static void read_counts(struct spool_calls *calls, struct cursor fields)
{
    if (calls->depth || calls->poll_counts == SPOOL_MAX_POLLS)
        calls->poll_counts = 0;
    if (!calls->poll_counts)
        calls->counts.count = 0;
    if (cursor_has_more(&fields))
        bytes_put(&calls->counts, fields.at, (size_t)(fields.end - fields.at));
    uint16_t end = (uint16_t)MIN(calls->counts.count, UINT16_MAX);
    if (!calls->depth)
        calls->poll_counts_ends[calls->poll_counts++] = end;
    else if (calls->open[0] >= 0)
        calls->queue.items[calls->open[0]].counts_end = end;
}

static void read_sized(struct spool_calls *calls, uint8_t type, struct cursor *in)
{
    struct cursor fields = cursor_take(in, cursor_number(in));
    if (type == SPOOL_USAGE) {
        struct spool_usage usage = {.ticks = calls->ticks + cursor_number(&fields)};
        for (int field = 0; field < USAGE_USUAL_FIELDS; field++)
            usage.totals[field] = cursor_number(&fields);
        for (int field = USAGE_USUAL_FIELDS; field < USAGE_FIELDS; field++)
            usage.totals[field] = (cursor_has_more(&fields) ? cursor_number(&fields) : 0) - 1;
        if (!fields.bad)
            VEC_PUSH(calls->usages, usage);
    } else if (type == SPOOL_FLUSH) {
        struct spool_span span = {.begin_ticks = calls->ticks + cursor_number(&fields)};
        span.end_ticks = span.begin_ticks + cursor_number(&fields);
        if (!fields.bad)
            VEC_PUSH(calls->flushes, span);
    } else if (type == SPOOL_COUNTS) {
        read_counts(calls, fields);
    } else if (type == SPOOL_CALLERS && calls->depth && calls->open[calls->depth - 1] >= 0) {
        calls->queue.items[calls->open[calls->depth - 1]].callers =
            (uint32_t)cursor_number(&fields);
    } else if (type == SPOOL_SUMMARY) {
        read_summary(calls, fields, in);
    }
}

static void read_restart(struct spool_calls *calls, struct cursor *in)
{
    calls->ticks = cursor_number(in);
    calls->handle = 0;
    memset(calls->handles, 0, sizeof calls->handles);
    if (calls->lost_track && calls->losses.count)
        VEC_LAST(calls->losses).end_ticks = calls->ticks;
    calls->lost_track = false;
}

static void read_record(struct spool_calls *calls, struct cursor *in)
{
    uint8_t type = *in->at++;
    if (type >= SPOOL_ENTER) {
        if (take_enter(calls, type, in))
            calls->open[calls->depth++] = (long)calls->queue.count - 1;
    } else if (type >= SPOOL_FIRST_SIZED) {
        read_sized(calls, type, in);
    } else if (type == SPOOL_SIGNATURE) {
        uint32_t slot = cursor_number_up_to(in, SPOOL_SIGNATURES - 1);
        struct spool_poll raw = take_signature(in);
        if (!in->bad)
            calls->signatures[slot] = spool_calls_resolve(calls, &raw);
    } else if (type == SPOOL_POLLS) {
        read_polls(calls, in);
    } else if (type == SPOOL_RESTART) {
        read_restart(calls, in);
    } else {
        read_detail(calls, type, in);
    }
}

/* Times and signatures are relative, so nothing can be read until the next restart. The calls
 * that were open are dropped: we would claim that they never returned. */
static void lose_track(struct spool_calls *calls)
{
    for (unsigned i = 0; i < calls->depth; i++)
        if (calls->open[i] >= 0)
            calls->queue.count = MIN(calls->queue.count, (size_t)calls->open[i]);
    calls->depth = 0;
    if (!calls->lost_track)
        VEC_PUSH(calls->losses, (struct spool_span){calls->ticks, 0});
    calls->lost_track = calls->after_loss = true;
    calls->piece = (struct cursor){0};
}

static void read_live_state(struct spool_calls *calls)
{
    struct spool_live live;
    if (calls->lost_track || !spool_pieces_live(&calls->pieces, &live))
        return;
    calls->awaited_is_known = live.awaited_count <= SPOOL_MAX_AWAITED;
    for (size_t i = 0; calls->awaited_is_known && i < live.awaited_count; i++)
        VEC_PUSH(calls->awaited, live.awaited[i]);

    if (live.poll_position != calls->pieces.position || live.poll_count > SPOOL_MAX_POLLS)
        return;
    add_polls(calls, &live);
    if (live.open_poll > 0 && live.open_poll <= live.poll_count) {
        struct spool_signature signature =
            spool_calls_resolve(calls, &live.polls[live.open_poll - 1]);
        add_call(calls, &signature, live.open_ticks);
    }
}

static void next_piece(struct spool_calls *calls)
{
    if (calls->piece.bad) {
        spool_reader_note_damage(calls->pieces.reader, "malformed", calls->pieces.stream->id);
        lose_track(calls);
    }
    struct cursor piece = {0};
    bool found = spool_pieces_next(&calls->pieces, &piece);
    if (calls->pieces.skipped)
        lose_track(calls);
    calls->pieces.skipped = false;
    if (!found) {
        read_live_state(calls);
        calls->depth = 0;
        calls->finished = true;
    } else if (!calls->lost_track || (cursor_has_more(&piece) && *piece.at == SPOOL_RESTART)) {
        calls->piece = piece;
    }
}

bool spool_calls_begin_with_digest(const struct spool_calls *calls)
{
    const struct spool_stream_index *stream = calls->pieces.stream;
    return !calls->finished && (stream->start || spool_stream_has_totals(stream->id));
}

struct cursor spool_calls_take_digest(struct spool_calls *calls)
{
    if (!spool_calls_begin_with_digest(calls))
        return (struct cursor){0};
    next_piece(calls);
    struct cursor *in = &calls->piece;
    if (cursor_number(in) == SPOOL_RESTART)
        read_restart(calls, in);
    if (cursor_number(in) != SPOOL_DIGEST)
        cursor_reject(in);
    return cursor_take(in, cursor_number(in));
}

void spool_calls_restore(struct spool_calls *calls, const struct spool_call *made, bool was_started,
                         bool was_cancelled)
{
    static const struct spool_function cancelling = {"unknown", TRAIT_CANCELS};
    struct spool_call *call;
    if (!VEC_PUSH(calls->queue, *made))
        return;
    if (was_started && (call = add_restored(calls, &spool_unknown_function)))
        add_request(calls, call, &(struct spool_request){.handle = made->request}, OUTCOME_STARTED);
    if (was_cancelled && (call = add_restored(calls, &cancelling))) {
        call->request = made->request;
        call->has_request = true;
    }
}

static bool head_is_open(struct spool_calls *calls)
{
    for (unsigned i = 0; i < calls->depth; i++) {
        if (calls->open[i] != (long)calls->queue_head)
            continue;
        if (calls->queue.count - calls->queue_head < MAX_QUEUED_CALLS)
            return true;
        calls->open[i] = -1;
    }
    return false;
}

__attribute__((noinline)) static const struct spool_call *
next_through_queue(struct spool_calls *calls)
{
    for (;;) {
        if (calls->queue_head >= calls->queue.count)
            calls->queue_head = calls->queue.count = calls->requests.count = 0;
        else if (!head_is_open(calls))
            return &calls->queue.items[calls->queue_head++];

        if (cursor_has_more(&calls->piece))
            read_record(calls, &calls->piece);
        else if (calls->finished || !calls->definitions)
            return NULL;
        else
            next_piece(calls);
    }
}

/* A plain call is read here in one go, with the cursor in registers. */
const struct spool_call *spool_calls_next(struct spool_calls *calls)
{
    struct cursor in = {calls->piece.at, calls->piece.end, false};
    if (calls->queue_head < calls->queue.count || calls->depth || !cursor_has_more(&in) ||
        *in.at < SPOOL_ENTER)
        return next_through_queue(calls);
    calls->queue.count = calls->requests.count = 0;
    uint8_t type = *in.at++;
    struct spool_call *call = take_enter(calls, type, &in);
    while (call && cursor_has_more(&in)) {
        type = *in.at++;
        if (type == SPOOL_EXIT) {
            read_exit(calls, call, &in);
            calls->piece.at = in.at;
            calls->piece.bad = in.bad;
            calls->queue_head = 1;
            return call;
        }
        if (!read_common_detail(calls, call, type, &in)) {
            in.at--;
            break;
        }
    }
    calls->piece = in;
    calls->queue_head = calls->open[0] = 0;
    calls->depth = call != NULL;
    return next_through_queue(calls);
}
