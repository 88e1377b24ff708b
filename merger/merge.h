/* One worker's state, and the phases that work on it, in their order. Each worker owns a run of
 * ranks. Nothing that it writes depends on how many workers there are. */
#ifndef SYSPROF_MERGER_MERGE_H
#define SYSPROF_MERGER_MERGE_H

#include "base/map.h"
#include "base/progress.h"
#include "merger/bundles.h"
#include "merger/clock_bounds.h"
#include "merger/clock_fit.h"
#include "merger/merger.h"
#include "proto/block_writer.h"

/* A rank's communicator or window, as the whole job knows it. */
struct named_object {
    int32_t number;
    bool is_described_here;
    char *name;
};

/* All that stays in memory of a rank that is not being read. */
struct rank_entry {
    uint32_t rank, node, pid;
    bool present, is_running, any_thread_may_call;
    uint8_t ending;
    int32_t ending_code;
    char *program;
    uint64_t saved_offset; /* of its reader, in the scratch file */
    uint32_t saved_size;
    uint32_t object_count;
    struct named_object *objects; /* beside its definitions' objects */
    struct rank_clock clock;
    int64_t end_ns, init_end_ns, finalize_begin_ns, ending_ns;
    uint64_t moved_receives;
    int64_t longest_move_ns;
};

/* Everything that depends on the clocks. It is made again if they have to be refined. */
struct draft {
    struct shuffle sends, receives, arrivals, patches, late_peers;
    struct bundler send_bundler, receive_bundler;
    struct sorter messages;         /* of one rank */
    VEC(struct endpoint) wildcards; /* receives whose sender never became known */
    struct clock_bounds bounds;
    uint64_t call_count, receive_count;
    int64_t last_traffic_ns;
    byte_vec request_waits, message_waits;
};

struct merge {
    struct team team;
    const struct merge_request *request;
    const struct spool_job *job;
    VEC(struct rank_entry) ranks;
    struct block_store blocks;
    uint64_t saved_bytes; /* the start of the scratch file holds the readers */
    bool pairs_by_class;  /* some ring has wrapped, so channels are classes of tags; see digest.h */
    bool has_every_call;  /* no rank's record is missing, damaged, cut short or still growing */
    struct draft draft;

    struct shuffle object_claims;
    byte_vec clock_evidence, site_claims;
    struct job_clocks *job_clocks; /* on worker 0 */
    VEC(struct clock_curve *) curves;
    struct map site_places; /* key to 1 + its place in site_keys */
    VEC(uint64_t) site_keys;
    struct map site_numbers; /* key to 1 + number */

    uint32_t steps;
    struct progress progress;
    const char *activity;
    uint64_t work_done, work_total, spool_bytes;

    /* For the manifest. The first three are only on worker 0. */
    uint64_t start_unix_ns;
    char *library;
    byte_vec site_packets, warnings;
};

void survey_ranks(struct merge *merge);
void fit_clocks(struct merge *merge);
void name_objects(struct merge *merge);

void scan_ranks(struct merge *merge);
void resolve_sites(struct merge *merge);
void compare_arrivals(struct merge *merge);
void finish_ranks(struct merge *merge);

/* True if the clocks have changed, so that the draft must be made again. */
bool review_clocks(struct merge *merge, bool may_change);

void compress_blocks(struct merge *merge);
bool publish_set(struct merge *merge, struct merge_result *result);

static inline uint32_t merge_worker_of(const struct merge *merge, uint64_t rank)
{
    return team_owner(&merge->team, rank, merge->job->ranks);
}

static inline struct rank_entry *merge_entry_of(const struct merge *merge, uint32_t rank)
{
    return &merge->ranks.items[rank - merge->ranks.items[0].rank];
}

struct sorter_setup merge_sorter_setup(struct merge *merge, size_t record_size, size_t key_words);

/* For the progress line. The activity counts up merge->work_done. */
void merge_begin_activity(struct merge *merge, const char *activity, uint64_t total);

/* Checks the deadline, and shows progress. False once the merge has failed or run out of time. */
bool merge_checkpoint(struct merge *merge);

/* The same for each step of a tight loop. */
static inline bool merge_goes_on(struct merge *merge)
{
    return LIKELY(++merge->steps % 4096) ? !failed(&merge->team.failure) : merge_checkpoint(merge);
}

/* The report shows each text once, however many ranks give it. */
void merge_warn(struct merge *merge, Sysprof__Warning__Kind kind, const char *format, ...)
    PRINTF_LIKE(3);
#define WARN_NOTE SYSPROF__WARNING__KIND__NOTE
#define WARN_LOSS SYSPROF__WARNING__KIND__LOSS
#define WARN_DAMAGE SYSPROF__WARNING__KIND__DAMAGE

/* Worker 0 appends them to `packets`. */
void gather_warnings(struct merge *merge, byte_vec *packets, struct failure *first_damage);

#endif
