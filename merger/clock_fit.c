#include "merger/clock_fit.h"

#include "base/macros.h"
#include "base/memory.h"
#include "proto/validate.h"

static const struct line identity = {0, 0, 1};

/* A damaged spool may hold any numbers, so sums wrap and products are clamped. */
static int64_t minus(uint64_t left, uint64_t right)
{
    return (int64_t)(left - right);
}

static int64_t line_apply(const struct line *line, int64_t x)
{
    int64_t run = minus(x, line->x0), rise = run;
    if (line->slope != 1)
        rise = (int64_t)MAX(MIN(line->slope * (double)run, 0x1p62), -0x1p62);
    return (int64_t)((uint64_t)line->y0 + (uint64_t)rise);
}

static struct line line_through(int64_t x0, int64_t y0, int64_t x1, int64_t y1)
{
    int64_t run = minus(x1, x0), rise = minus(y1, y0);
    return (struct line){x0, y0, run > 0 && rise > 0 ? (double)rise / (double)run : 1};
}

static int64_t local_time(const struct rank_clock *clock, uint64_t ticks)
{
    if (!clock->uses_cycles)
        return (int64_t)ticks;
    int64_t cycles = (int64_t)ticks;
    if (!(ticks & CLOCK_CYCLES_BIT))
        cycles = line_apply(&clock->to_cycles, (int64_t)ticks);
    return line_apply(&clock->to_local, cycles);
}

static int64_t job_time(const struct rank_clock *clock, uint64_t ticks)
{
    return line_apply(&clock->to_job, local_time(clock, ticks));
}

int64_t rank_clock_apply(const struct rank_clock *clock, uint64_t ticks)
{
    int64_t ns = minus(job_time(clock, ticks), clock->origin_ns);
    return MAX(0, MIN(ns, SET_MAX_TIME_NS));
}

static int64_t baseline_of(const struct clock_evidence *rank)
{
    return minus(rank->last_anchor.monotonic_ns, rank->first_anchor.monotonic_ns);
}

/* A node's ranks share one line from cycles to nanoseconds, so they agree exactly. */
static struct rank_clock local_clock(const struct clock_evidence *rank,
                                     const struct clock_evidence *longest)
{
    const struct clock_anchor *first = &rank->first_anchor, *last = &rank->last_anchor;
    struct rank_clock clock = {.to_job = identity, .uses_cycles = rank->uses_cycles};
    clock.to_cycles = line_through((int64_t)first->monotonic_ns, (int64_t)first->cycles,
                                   (int64_t)last->monotonic_ns, (int64_t)last->cycles);
    if (longest->boot_id == rank->boot_id) {
        first = &longest->first_anchor;
        last = &longest->last_anchor;
    }
    clock.to_local = line_through((int64_t)first->cycles, (int64_t)first->monotonic_ns,
                                  (int64_t)last->cycles, (int64_t)last->monotonic_ns);
    return clock;
}

/* With one probe the drift is zero: a killed job has no closing probe. */
static void fit_to_probes(struct rank_clock *clock, const struct clock_evidence *rank,
                          const struct rank_clock *reference)
{
    const struct spool_probe *first = &rank->probes[0], *last = &rank->probes[1];
    clock->to_job =
        line_through(local_time(clock, first->ticks), job_time(reference, first->reference_ticks),
                     local_time(clock, last->ticks), job_time(reference, last->reference_ticks));
    uint64_t round_trip = MAX(first->round_trip_ticks, last->round_trip_ticks);
    int64_t half =
        minus(local_time(clock, first->ticks + round_trip / 2), local_time(clock, first->ticks));
    clock->error_ns =
        MIN(reference->error_ns + MAX(0, MIN(half, SET_MAX_TIME_NS)), SET_MAX_TIME_NS);
    clock->method = CLOCK_PROBED;
}

static void fit_to_wall_clock(struct rank_clock *clock, const struct clock_evidence *rank,
                              const struct rank_clock *reference,
                              const struct clock_evidence *reference_rank)
{
    const struct clock_anchor *ours = &rank->first_anchor, *theirs = &reference_rank->first_anchor;
    uint64_t their_start = (uint64_t)job_time(reference, theirs->monotonic_ns);
    clock->to_job = (struct line){local_time(clock, ours->monotonic_ns),
                                  (int64_t)(their_start + ours->unix_ns - theirs->unix_ns), 1};
    clock->method = CLOCK_BY_WALL;
}

struct node {
    const struct clock_evidence *longest;
    const struct rank_clock *first;
};

/* A probe's reference is always a lower rank, whose clock is already fitted. */
static void synchronize(const struct clock_evidence *ranks, struct rank_clock *clocks, size_t rank,
                        size_t lowest, const struct node *node, enum sync_mode mode)
{
    const struct clock_evidence *own = &ranks[rank];
    struct rank_clock *clock = &clocks[rank];
    uint32_t reference = own->probes[0].reference;
    bool can_probe = mode != SYNC_NO && own->probe_count && reference < rank &&
                     ranks[reference].present && own->probes[1].reference == reference;
    if (node->first && !(mode == SYNC_TASK && can_probe)) {
        clock->to_job = node->first->to_job;
        clock->error_ns = node->first->error_ns;
        clock->method = node->first->method;
    } else if (can_probe) {
        fit_to_probes(clock, own, &clocks[reference]);
    } else if (rank != lowest && (mode != SYNC_NO || own->boot_id != ranks[lowest].boot_id)) {
        fit_to_wall_clock(clock, own, &clocks[lowest], &ranks[lowest]);
    }
}

uint64_t clock_fit_job(const struct clock_evidence *ranks, size_t count, size_t node_count,
                       enum sync_mode mode, struct rank_clock *clocks)
{
    struct node *nodes = memory_zeroed(node_count, sizeof *nodes);
    if (!nodes)
        return 0;
    size_t lowest = count;
    for (size_t rank = count; rank-- > 0;) {
        if (!ranks[rank].present)
            continue;
        struct node *node = &nodes[ranks[rank].node];
        if (!node->longest || baseline_of(&ranks[rank]) >= baseline_of(node->longest))
            node->longest = &ranks[rank];
        lowest = rank;
    }
    int64_t origin_ns = INT64_MAX;
    for (size_t rank = lowest; rank < count; rank++) {
        if (!ranks[rank].present)
            continue;
        struct node *node = &nodes[ranks[rank].node];
        clocks[rank] = local_clock(&ranks[rank], node->longest);
        synchronize(ranks, clocks, rank, lowest, node, mode);
        if (!node->first)
            node->first = &clocks[rank];
        origin_ns = MIN(origin_ns, job_time(&clocks[rank], ranks[rank].first_ticks));
    }
    free(nodes);
    for (size_t rank = 0; rank < count; rank++)
        clocks[rank].origin_ns = origin_ns;
    if (lowest == count)
        return 0;
    const struct clock_anchor *anchor = &ranks[lowest].first_anchor;
    return anchor->unix_ns - (uint64_t)rank_clock_apply(&clocks[lowest], anchor->monotonic_ns);
}
