/* One worker's state, and the phases that work on it, in their order. Each worker owns a run of
 * ranks. Nothing that it writes depends on how many workers there are. */
#ifndef SYSPROF_MERGER_MERGE_H
#define SYSPROF_MERGER_MERGE_H

#include "merger/clock_fit.h"
#include "merger/merger.h"
#include "merger/records.h"
#include "merger/shuffle.h"
#include "proto/block_writer.h"
#include "spool/definitions.h"

/* A rank's communicator or window, as the whole job knows it. */
struct named_object {
    uint64_t key;
    int64_t number;
    bool is_described_here;
    char *name;
};

struct rank_input {
    uint32_t rank;
    bool present;
    struct spool_reader reader;
    struct spool_definitions definitions;
    VEC(uint32_t) threads;
    struct rank_clock clock;
    uint32_t node;
    struct named_object *objects;          /* beside definitions.objects */
    uint64_t *function_keys, *module_keys; /* likewise */
    int64_t end_ns, init_end_ns, finalize_begin_ns;
};

struct merge {
    struct team team;
    const struct merge_request *request;
    const struct spool_job *job;
    VEC(struct rank_input) ranks;
    uint32_t steps;

    struct shuffle sends, arrivals, patches;
    struct sorter receives, messages;
    VEC(struct endpoint) wildcards; /* receives whose sender never became known */
    struct map site_numbers;        /* key to 1 + number */
    byte_vec site_claims;
    struct block_store blocks;

    /* For the manifest. The first three are only on worker 0. */
    uint64_t start_unix_ns;
    byte_vec node_packets, site_packets;
    byte_vec rank_packets, request_waits, message_waits;
    byte_vec warnings;
};

void survey_ranks(struct merge *merge);
void fit_clocks(struct merge *merge);
void name_objects(struct merge *merge);
void scan_calls(struct merge *merge);
void match_messages(struct merge *merge);
void compare_arrivals(struct merge *merge);
void resolve_sites(struct merge *merge);
void write_ranks(struct merge *merge);
bool publish_set(struct merge *merge, struct merge_result *result);

static inline uint32_t merge_worker_of(const struct merge *merge, uint64_t rank)
{
    return (uint32_t)(rank * merge->team.workers / merge->job->ranks);
}

void merge_check_deadline(struct merge *merge);

/* For each step of a long loop. False once the merge has failed or run out of time. */
static inline bool merge_goes_on(struct merge *merge)
{
    if (++merge->steps % 4096 == 0)
        merge_check_deadline(merge);
    return !failed(&merge->team.failure);
}

void rank_input_free(struct rank_input *input);

static inline int64_t rank_time(const struct rank_input *input, uint64_t ticks)
{
    return rank_clock_apply(&input->clock, ticks);
}

/* The report shows each text once, however many ranks give it. */
void merge_warn(struct merge *merge, Sysprof__Warning__Kind kind, const char *format, ...)
    PRINTF_LIKE(3);
#define WARN_NOTE SYSPROF__WARNING__KIND__NOTE
#define WARN_LOSS SYSPROF__WARNING__KIND__LOSS
#define WARN_DAMAGE SYSPROF__WARNING__KIND__DAMAGE

/* Worker 0 appends them to `packets`. */
void gather_warnings(struct merge *merge, byte_vec *packets, struct failure *first_damage);

void merge_add_patch(struct merge *merge, uint32_t rank, struct call_ref call, struct patch patch);

/* The same for a wait, unless it was none. */
void merge_add_wait(struct merge *merge, uint32_t rank, struct call_ref call, struct patch wait);

#endif
