/* Members make the objects of one parent and membership in the same order, so each can compute the
 * same key alone. The worker of the lowest member turns keys into small numbers. */
#include "merger/objects.h"

#include "base/hash.h"
#include "base/memory.h"

#include <string.h>

enum { NUMBERED_KINDS = OBJECT_WINDOW + 1 };

struct claim {
    uint32_t leader, rank, place, kind;
    uint64_t key;
    const char *name;
    uint64_t number;
    const struct claim *first; /* of the same key */
};
typedef VEC(struct claim) claim_vec;

static uint64_t group_hash(const struct spool_group *group)
{
    uint64_t hash = 0;
    VEC_EACH (run, group->runs)
        hash = hash_add(hash_add(hash, key_pair((uint32_t)run->first, run->count)),
                        run->count > 1 ? (uint32_t)run->stride : 0);
    return hash;
}

/* UINT32_MAX if it has none in this job. */
static uint32_t lowest_member(const struct spool_group *group, uint32_t ranks, bool *is_valid)
{
    uint32_t lowest = UINT32_MAX;
    VEC_EACH (run, group->runs) {
        int64_t last = run->first + (int64_t)run->stride * (run->count - 1);
        if (run->first < 0)
            continue;
        *is_valid &= last >= 0 && MAX(run->first, last) < ranks;
        lowest = MIN(lowest, (uint32_t)MIN(run->first, last));
    }
    return lowest;
}

static uint64_t object_key(const struct spool_definitions *definitions,
                           const struct spool_object *object, const uint64_t *keys,
                           struct map *seen)
{
    const struct spool_object *members = &definitions->objects.items[object->members_index];
    long parent = spool_definitions_find(definitions, SPOOL_OBJECT, object->parent);
    uint64_t key = hash_add(parent < 0 ? 0 : keys[parent], object->salt);
    key = hash_add(key, key_pair(object->kind, object->origin));
    /* A sum, since the two sides of an inter-communicator see its groups swapped. */
    key = hash_add(key, group_hash(&members->local) + group_hash(&members->remote));
    return hash_add(key, map_count(seen, key));
}

static void put_claim(byte_vec *out, const struct claim *claim)
{
    bytes_put(out, claim, offsetof(struct claim, name));
    bytes_put_number(out, claim->number);
    bytes_put_text(out, claim->name);
}

/* The names stay in `bytes`. */
static void take_claims(const byte_vec *bytes, claim_vec *claims)
{
    claims->count = 0;
    for (struct cursor in = cursor_over(bytes->items, bytes->count); cursor_has_more(&in);) {
        struct claim claim = {0};
        cursor_copy(&in, &claim, offsetof(struct claim, name));
        claim.number = cursor_number(&in);
        claim.name = cursor_text(&in);
        if (!in.bad)
            VEC_PUSH(*claims, claim);
    }
}

void objects_claim(struct merge *merge, struct rank_entry *entry,
                   const struct spool_definitions *definitions)
{
    struct map seen = {0};
    uint64_t *keys = memory_zeroed(definitions->objects.count, sizeof *keys);
    entry->objects = memory_zeroed(definitions->objects.count, sizeof *entry->objects);
    entry->object_count = keys && entry->objects ? (uint32_t)definitions->objects.count : 0;
    for (uint32_t place = 0; place < entry->object_count; place++) {
        const struct spool_object *object = &definitions->objects.items[place];
        const struct spool_object *members = &definitions->objects.items[object->members_index];
        bool is_valid = object->kind != OBJECT_FILE, is_world = object->origin == ORIGIN_WORLD;
        uint32_t leader = MIN(lowest_member(&members->local, merge->job->ranks, &is_valid),
                              lowest_member(&members->remote, merge->job->ranks, &is_valid));
        keys[place] = object_key(definitions, object, keys, &seen);
        entry->objects[place].number = UNKNOWN;
        /* With a definition lost, the order of making is in doubt. */
        if (is_valid && leader < merge->job->ranks && (!definitions->incomplete || is_world))
            put_claim(&merge->object_claims,
                      &(struct claim){.leader = leader,
                                      .rank = entry->rank,
                                      .place = place,
                                      .kind = object->kind,
                                      .key = is_world ? 0 : keys[place],
                                      .name = object->name ? object->name : ""});
    }
    map_free(&seen);
    free(keys);
}

static int compare_by_rank(const void *left, const void *right)
{
    const struct claim *ours = left, *theirs = right;
    return COMPARE(key_pair(ours->rank, ours->place), key_pair(theirs->rank, theirs->place));
}

static int compare_by_leader(const void *left, const void *right)
{
    int order =
        COMPARE(((const struct claim *)left)->leader, ((const struct claim *)right)->leader);
    return order ? order : compare_by_rank(left, right);
}

/* Sends each claim to the worker of its leader or of its rank. `bytes` keeps the names. */
static void move_claims(struct merge *merge, claim_vec *claims, bool to_leader, byte_vec *bytes)
{
    parcel_vec outgoing = {0};
    VEC_SORT(*claims, to_leader ? compare_by_leader : compare_by_rank);
    VEC_EACH (claim, *claims)
        put_claim(
            parcel_for(&outgoing, merge_worker_of(merge, to_leader ? claim->leader : claim->rank)),
            claim);
    bytes->count = 0;
    team_exchange(&merge->team, &outgoing, bytes);
    take_claims(bytes, claims);
}

/* Numbers from 0 within this worker. The first claim of each key takes the first name given. */
static void number_claims(claim_vec *claims, uint64_t counts[NUMBERED_KINDS])
{
    struct map first_by_key = {0};
    VEC_SORT(*claims, compare_by_leader);
    VEC_EACH (claim, *claims) {
        uint64_t found = map_get(&first_by_key, claim->key);
        struct claim *first = found ? &claims->items[found - 1] : claim;
        if (!found) {
            map_put(&first_by_key, claim->key, (uint64_t)(claim - claims->items) + 1);
            claim->number = claim->key ? counts[claim->kind]++ : 0;
        }
        claim->first = first;
        claim->number = first->number;
        if (!*first->name)
            first->name = claim->name;
    }
    map_free(&first_by_key);
}

/* Turns this worker's counts into the numbers that it starts from. */
static void find_starts(struct team *team, uint64_t counts[NUMBERED_KINDS])
{
    uint64_t next[NUMBERED_KINDS] = {[OBJECT_COMMUNICATOR] = 1};
    byte_vec bytes = {0};
    parcel_vec answers = {0};
    bytes_put(&bytes, counts, sizeof next);
    team_gather(team, &bytes, NULL);
    struct cursor in = cursor_over(bytes.items, bytes.count);
    for (uint32_t worker = 0; cursor_copy(&in, counts, sizeof next); worker++) {
        bytes_put(parcel_for(&answers, worker), next, sizeof next);
        for (int kind = 0; kind < NUMBERED_KINDS; kind++)
            next[kind] += counts[kind];
    }
    bytes.count = 0;
    team_exchange(team, &answers, &bytes);
    in = cursor_over(bytes.items, bytes.count);
    cursor_copy(&in, counts, sizeof next);
    VEC_FREE(bytes);
}

void name_objects(struct merge *merge)
{
    claim_vec claims = {0};
    byte_vec bytes = {0};
    uint64_t counts[NUMBERED_KINDS] = {0};
    take_claims(&merge->object_claims, &claims);
    move_claims(merge, &claims, true, &bytes);
    VEC_FREE(merge->object_claims);
    number_claims(&claims, counts);
    find_starts(&merge->team, counts);
    VEC_EACH (claim, claims) {
        claim->number += claim->key ? counts[claim->kind] : 0;
        claim->leader = claim->first->rank; /* on the way back: the rank that describes it */
    }
    move_claims(merge, &claims, false, &bytes);

    VEC_EACH (claim, claims) {
        struct named_object *named = &merge_entry_of(merge, claim->rank)->objects[claim->place];
        named->number = (int32_t)claim->number;
        named->is_described_here = claim->leader == claim->rank;
        if (named->is_described_here && *claim->name)
            named->name = memory_copy_text(claim->name);
    }
    VEC_FREE(claims);
    VEC_FREE(bytes);
}
