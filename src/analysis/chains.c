#include "analysis/chains.h"

#include "base/memory.h"

#include <math.h>

enum { REMEMBERED = 16, KEPT_APART = 6, BLAMES = 3 };

struct blame {
    uint32_t delay;
    float share;
};

/* Or several, which have been joined. */
struct past_wait {
    int64_t begin_ns, end_ns;
    float density; /* the share of its span that was spent waiting */
    uint32_t late_rank;
    struct blame blames[BLAMES]; /* greatest first */
};

struct history {
    struct past_wait waits[REMEMBERED]; /* oldest first */
    size_t count;

    /* The last time that it kept another waiting by its own fault. */
    int64_t late_at_ns;
    double late_by_ns;
    uint32_t late_delay;

    uint64_t cached_key; /* saves most lookups */
    uint32_t cached_delay;
};

struct chains {
    struct summary *summary;
    struct history *ranks;
    delay_vec delays;
    struct map places;
};

struct blame_sum {
    size_t count;
    struct {
        uint32_t delay;
        double ns;
    } parts[REMEMBERED * BLAMES + 1];
};

/* `age` 0 is the latest. */
static const struct past_wait *recall(const struct history *history, size_t age)
{
    return age < history->count ? &history->waits[history->count - 1 - age] : NULL;
}

/* When the two were last in step: one waited for the other, or both for a third. */
static int64_t last_meeting(const struct chains *chains, const struct wait *wait)
{
    const struct history *ours = &chains->ranks[wait->rank],
                         *theirs = &chains->ranks[wait->late_rank];
    for (size_t our_age = 0, their_age = 0;;) {
        const struct past_wait *own = recall(ours, our_age), *other = recall(theirs, their_age);
        if (!own && !other)
            return chains->summary->begin_ns;
        if (own && other && own->end_ns == other->end_ns && own->late_rank == other->late_rank)
            return own->end_ns;
        bool is_own = own && (!other || own->end_ns >= other->end_ns);
        const struct past_wait *later = is_own ? own : other, *earlier = is_own ? other : own;
        /* A joined one has forgotten its meetings. */
        if (earlier && later->density < 1 && later->begin_ns < earlier->end_ns &&
            later->late_rank != (is_own ? wait->late_rank : wait->rank))
            return earlier->end_ns;
        if (later->late_rank == (is_own ? wait->late_rank : wait->rank))
            return later->end_ns;
        our_age += is_own;
        their_age += !is_own;
    }
}

static double part_since(const struct past_wait *past, int64_t since_ns)
{
    return past->density * (double)(past->end_ns - MAX(past->begin_ns, since_ns));
}

static double waited_since(const struct history *history, int64_t since_ns)
{
    double sum_ns = 0;
    const struct past_wait *past;
    for (size_t age = 0; (past = recall(history, age)) && past->end_ns > since_ns; age++)
        sum_ns += part_since(past, since_ns);
    return sum_ns;
}

static void add_blame(struct blame_sum *sum, uint32_t delay, double ns)
{
    size_t place = 0;
    while (place < sum->count && sum->parts[place].delay != delay)
        place++;
    sum->parts[place].ns = place < sum->count ? sum->parts[place].ns + ns : ns;
    sum->parts[place].delay = delay;
    sum->count += place == sum->count;
}

/* `share` of each of its waits goes to those who were blamed for that. */
static void pass_blame_on(struct blame_sum *sum, const struct history *late, int64_t since_ns,
                          double share)
{
    const struct past_wait *past;
    for (size_t age = 0; (past = recall(late, age)) && past->end_ns > since_ns; age++)
        for (size_t i = 0; i < BLAMES && past->blames[i].share > 0; i++)
            add_blame(sum, past->blames[i].delay,
                      share * part_since(past, since_ns) * past->blames[i].share);
}

static uint32_t delay_for(struct chains *chains, const struct wait *wait)
{
    struct history *late = &chains->ranks[wait->late_rank];
    uint64_t key = ((uint64_t)wait->late_site << 32 | (uint64_t)wait->late_rank << 3) + wait->kind;
    if (late->cached_key == key)
        return late->cached_delay;
    uint64_t place = map_get(&chains->places, key);
    if (!place && VEC_PUSH(chains->delays, (struct delay){.kind = wait->kind,
                                                          .site = wait->late_site,
                                                          .rank = wait->late_rank}))
        map_put(&chains->places, key, place = chains->delays.count - 1);
    late->cached_key = key;
    return late->cached_delay = (uint32_t)place;
}

/* A rank that is behind stays so at its next calls. The first of them is where it was late. */
static uint32_t first_sign_of(struct history *late, const struct wait *wait, uint32_t delay,
                              int64_t since_ns, double direct_ns)
{
    bool is_recent = late->late_at_ns > since_ns && wait->kind != FINDING_LATE_FINISH;
    if (is_recent && late->late_by_ns >= 0.7 * direct_ns)
        return late->late_delay;
    if (direct_ns < late->late_by_ns / 4 &&
        (double)(wait->end_ns - late->late_at_ns) < late->late_by_ns)
        return delay;
    late->late_at_ns = wait->end_ns;
    late->late_by_ns = direct_ns;
    return late->late_delay = delay;
}

static void vote_for_victim(struct delay *delay, uint32_t rank, double ns)
{
    delay->victims_lead_ns += delay->usual_victim == rank ? ns : -ns;
    if (delay->victims_lead_ns < 0) {
        delay->usual_victim = rank;
        delay->victims_lead_ns = -delay->victims_lead_ns;
    }
}

static void charge(struct chains *chains, const struct blame_sum *sum, int64_t time_ns)
{
    double when = (double)(time_ns - chains->summary->begin_ns);
    for (size_t i = 0; i < sum->count; i++) {
        struct delay *delay = &chains->delays.items[sum->parts[i].delay];
        delay->lost_ns += sum->parts[i].ns;
        delay->time_sum += sum->parts[i].ns * when;
        delay->time_squares += sum->parts[i].ns * when * when;
    }
}

/* Empties the sum. */
static void keep_greatest(struct blame_sum *sum, struct blame blames[BLAMES])
{
    double kept_ns[BLAMES], all_ns = 0;
    size_t count = 0;
    for (; count < BLAMES && sum->count; count++) {
        size_t best = 0;
        for (size_t i = 1; i < sum->count; i++)
            best = sum->parts[i].ns > sum->parts[best].ns ? i : best;
        blames[count].delay = sum->parts[best].delay;
        all_ns += kept_ns[count] = sum->parts[best].ns;
        sum->parts[best] = sum->parts[--sum->count];
    }
    for (size_t i = 0; i < count; i++)
        blames[i].share = (float)(kept_ns[i] / all_ns);
}

/* As far as the late rank has waited longer than this one since they met, it only passes a delay
 * on. */
static void blame_wait(struct chains *chains, const struct wait *wait, struct past_wait *past,
                       struct trail_step *step)
{
    struct history *late = &chains->ranks[wait->late_rank];
    int64_t since_ns = MIN(last_meeting(chains, wait), past->begin_ns);
    double wait_ns = (double)(past->end_ns - past->begin_ns), passed_ns = 0;
    double their_ns = wait->kind == FINDING_LATE_FINISH ? 0 : waited_since(late, since_ns);
    struct blame_sum sum;
    sum.count = 0;
    if (their_ns > 0) {
        double surplus_ns = their_ns - waited_since(&chains->ranks[wait->rank], since_ns);
        double meanwhile_ns = waited_since(late, past->begin_ns);
        passed_ns = MIN(MAX(surplus_ns, meanwhile_ns), wait_ns);
    }
    if (passed_ns > 0)
        pass_blame_on(&sum, late, since_ns, passed_ns / their_ns);
    if (passed_ns < wait_ns) {
        double direct_ns = wait_ns - passed_ns;
        step->delay = delay_for(chains, wait);
        uint32_t first = first_sign_of(late, wait, step->delay, since_ns, direct_ns);
        add_blame(&sum, first, direct_ns);
        chains->delays.items[first].direct_ns += direct_ns;
        step->direct_ns = first == step->delay ? (float)direct_ns : 0;
        vote_for_victim(&chains->delays.items[step->delay], wait->rank, step->direct_ns);
    }
    charge(chains, &sum, wait->end_ns);
    keep_greatest(&sum, past->blames);
    step->stretch_ns = (float)(wait->end_ns - since_ns);
    step->main_delay = past->blames[0].delay;
    chains->delays.items[step->main_delay].waits++;
    if (wait->kind != FINDING_LATE_FINISH)
        chains->summary->ranks[wait->rank].waited_ns += wait_ns;
}

static void join(struct past_wait *older, const struct past_wait *newer)
{
    struct blame_sum sum;
    sum.count = 0;
    double older_ns = part_since(older, 0), newer_ns = part_since(newer, 0);
    for (size_t i = 0; i < BLAMES; i++) {
        if (older->blames[i].share > 0)
            add_blame(&sum, older->blames[i].delay, older_ns * older->blames[i].share);
        if (newer->blames[i].share > 0)
            add_blame(&sum, newer->blames[i].delay, newer_ns * newer->blames[i].share);
    }
    *older = (struct past_wait){
        older->begin_ns,
        newer->end_ns,
        (float)((older_ns + newer_ns) / (double)(newer->end_ns - older->begin_ns)),
        newer->late_rank,
        {{0}}};
    keep_greatest(&sum, older->blames);
}

/* To make room, it joins the two that are shortest for their age. */
static void remember(struct history *history, const struct past_wait *past)
{
    struct past_wait *waits = history->waits;
    if (history->count == REMEMBERED) {
        size_t best = 0;
        double least = INFINITY;
        for (size_t i = 0; i + 1 < REMEMBERED - KEPT_APART; i++) {
            double length = (double)(waits[i + 1].end_ns - waits[i].begin_ns) /
                            (double)(past->end_ns - waits[i + 1].end_ns);
            best = length < least ? i : best;
            least = MIN(least, length);
        }
        join(&waits[best], &waits[best + 1]);
        memmove(&waits[best + 1], &waits[best + 2], (--history->count - best - 1) * sizeof *waits);
    }
    waits[history->count++] = *past;
}

static void follow(struct chains *chains, const struct wait *wait, struct trail *trail)
{
    struct history *history = &chains->ranks[wait->rank];
    const struct past_wait *before = recall(history, 0);
    struct past_wait past = {MAX(wait->begin_ns, before ? before->end_ns : 0),
                             wait->end_ns,
                             1,
                             wait->late_rank,
                             {{TRACERS_DELAY, 1}}};
    if (past.end_ns <= past.begin_ns)
        return;
    struct trail_step step = {.end_ns = past.end_ns,
                              .wait_ns = (float)(past.end_ns - past.begin_ns),
                              .rank = wait->rank,
                              .late_rank = wait->late_rank};
    if (wait->kind != WAIT_FOR_TRACER)
        blame_wait(chains, wait, &past, &step);
    remember(history, &past);
    trail_push(trail, &step);
}

delay_vec chains_follow(struct waits *waits, struct trail *trail)
{
    struct summary *summary = waits->summary;
    struct chains chains = {.summary = summary,
                            .ranks =
                                memory_zeroed(summary->set->ranks.count, sizeof *chains.ranks)};
    waits_conclude(waits);
    if (chains.ranks && VEC_PUSH(chains.delays, (struct delay){.kind = WAIT_FOR_TRACER})) {
        for (const void *next; (next = sorter_first(&waits->sorter)); sorter_drop(&waits->sorter)) {
            struct wait wait;
            memcpy(&wait, next, sizeof wait);
            if (wait.thread == summary->ranks[wait.rank].lead_thread)
                follow(&chains, &wait, trail);
        }
    }
    waits_free(waits);
    free(chains.ranks);
    map_free(&chains.places);
    return chains.delays;
}
