#include "merger/team.h"

#include "base/macros.h"
#include "base/memory.h"

#include <string.h>

byte_vec *parcel_for(parcel_vec *parcels, uint32_t worker)
{
    static __thread byte_vec discarded; /* the lack of memory is noticed at team_agree */
    if ((parcels->count && VEC_LAST(*parcels).peer == worker) ||
        VEC_PUSH(*parcels, (struct parcel){.peer = worker}))
        return &VEC_LAST(*parcels).bytes;
    discarded.count = 0;
    return &discarded;
}

static int compare_peers(const void *left, const void *right)
{
    return COMPARE(((const struct parcel *)left)->peer, ((const struct parcel *)right)->peer);
}

void parcels_free(parcel_vec *parcels)
{
    VEC_EACH (parcel, *parcels)
        VEC_FREE(parcel->bytes);
    VEC_FREE(*parcels);
}

void team_exchange(struct team *team, parcel_vec *outgoing, byte_vec *received)
{
    parcel_vec incoming = {0};
    if (!team->transport->exchange(team->transport, outgoing, &incoming))
        fail(&team->failure, "the workers could not exchange their data");
    parcels_free(outgoing);
    VEC_SORT(incoming, compare_peers);
    VEC_EACH (parcel, incoming)
        bytes_put(received, parcel->bytes.items, parcel->bytes.count);
    parcels_free(&incoming);
}

static void send_copy(parcel_vec *outgoing, uint64_t worker, const byte_vec *bytes)
{
    if (bytes->count)
        bytes_put(parcel_for(outgoing, (uint32_t)worker), bytes->items, bytes->count);
}

void team_gather(struct team *team, byte_vec *bytes, void (*shrink)(byte_vec *))
{
    for (uint64_t step = 1;; step *= team->fan_out) {
        if (shrink)
            shrink(bytes);
        if (step >= team->workers)
            return;
        parcel_vec outgoing = {0};
        uint64_t place = team->worker % (step * team->fan_out);
        if (place) {
            send_copy(&outgoing, team->worker - place, bytes);
            VEC_FREE(*bytes);
        }
        team_exchange(team, &outgoing, bytes);
    }
}

void team_broadcast(struct team *team, byte_vec *bytes)
{
    uint64_t span = 1;
    while (span < team->workers)
        span *= team->fan_out;
    if (team->worker)
        bytes->count = 0;
    for (; span > 1; span /= team->fan_out) {
        parcel_vec outgoing = {0};
        uint64_t step = span / team->fan_out, end = MIN(team->worker + span, team->workers);
        for (uint64_t child = team->worker + step; child < end; child += step)
            send_copy(&outgoing, child, bytes);
        team_exchange(team, &outgoing, bytes);
    }
}

static void keep_greatest(byte_vec *numbers)
{
    uint64_t greatest = 0;
    for (struct cursor in = cursor_over(numbers->items, numbers->count); cursor_has_more(&in);) {
        uint64_t number = cursor_number(&in);
        greatest = MAX(greatest, number);
    }
    numbers->count = 0;
    bytes_put_number(numbers, greatest);
}

uint64_t team_greatest(struct team *team, uint64_t value)
{
    byte_vec bytes = {0};
    bytes_put_number(&bytes, value);
    team_gather(team, &bytes, keep_greatest);
    team_broadcast(team, &bytes);
    struct cursor in = cursor_over(bytes.items, bytes.count);
    value = cursor_number(&in);
    VEC_FREE(bytes);
    return value;
}

bool team_all(struct team *team, bool vote)
{
    return team->transport->all(team->transport, vote);
}

static void keep_first_text(byte_vec *texts)
{
    if (texts->count)
        texts->count = strlen((char *)texts->items) + 1;
}

bool team_agree(struct team *team)
{
    if (memory_ran_out())
        fail(&team->failure, "out of memory");
    if (team_all(team, !failed(&team->failure)))
        return true;
    byte_vec texts = {0};
    if (failed(&team->failure))
        bytes_put(&texts, team->failure.text, strlen(team->failure.text) + 1);
    team_gather(team, &texts, keep_first_text);
    fail(&team->failure, "%s", texts.count ? (char *)texts.items : "another worker failed");
    VEC_FREE(texts);
    return false;
}
