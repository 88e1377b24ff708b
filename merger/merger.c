#include "merger/merge.h"

#include "base/file.h"
#include "base/memory.h"
#include "merger/clocks.h"
#include "merger/memory_ceiling.h"
#include "merger/objects.h"

#include <errno.h>
#include <string.h>

enum {
    /* Up to eight sorters fill at once. The rest is for blocks, ranks and parcels. */
    MEMORY_SHARES = 16,
    MAX_DRAFTS = 4,
};

_Static_assert(sizeof(struct arrival) <= SHUFFLE_MAX_RECORD_SIZE, "it is shuffled");
_Static_assert(sizeof(struct sorted_message) <= SORTER_MAX_WORDS * sizeof(record_word),
               "it is sorted");

struct sorter_setup merge_sorter_setup(struct merge *merge, size_t record_size, size_t key_words)
{
    return (struct sorter_setup){.record_size = record_size,
                                 .key_words = key_words,
                                 .memory_bytes =
                                     ((size_t)merge->request->memory_mb << 20) / MEMORY_SHARES,
                                 .scratch_directory = merge->request->scratch_directory,
                                 .failure = &merge->team.failure};
}

static void open_scratch(struct merge *merge)
{
    if (!block_store_open(&merge->blocks, merge->request->scratch_directory))
        merge->blocks.file.error = errno;
}

static void start_draft(struct merge *merge)
{
    struct team *team = &merge->team;
    struct draft *draft = &merge->draft;
    struct sorter_setup bundles =
        merge_sorter_setup(merge, sizeof(struct bundle), BUNDLE_KEY_WORDS);
    struct sorter_setup patches = merge_sorter_setup(merge, sizeof(struct patch), PATCH_KEY_WORDS);
    bundles.has_payload = true;
    *draft = (struct draft){
        .sends = shuffle_start(team, bundles),
        .receives = shuffle_start(team, bundles),
        .arrivals = shuffle_start(
            team, merge_sorter_setup(merge, sizeof(struct arrival), ARRIVAL_KEY_WORDS)),
        .patches = shuffle_start(team, patches),
        .send_bundler = {.shuffle = &draft->sends, .ranks = merge->job->ranks},
        .receive_bundler = {.shuffle = &draft->receives, .ranks = merge->job->ranks},
        .messages = sorter_start(
            merge_sorter_setup(merge, sizeof(struct sorted_message), MESSAGE_KEY_WORDS)),
        .late_peers = shuffle_start(team, patches),
    };
    merge->blocks.index.count = 0;
    file_writer_seek(&merge->blocks.file, merge->saved_bytes);
}

static void free_sorters(struct draft *draft)
{
    shuffle_free(&draft->sends);
    shuffle_free(&draft->receives);
    shuffle_free(&draft->arrivals);
    shuffle_free(&draft->patches);
    bundler_free(&draft->send_bundler);
    bundler_free(&draft->receive_bundler);
    sorter_free(&draft->messages);
    shuffle_free(&draft->late_peers);
    VEC_FREE(draft->wildcards);
}

static void free_draft(struct draft *draft)
{
    clock_bounds_free(&draft->bounds);
    VEC_FREE(draft->request_waits);
    VEC_FREE(draft->message_waits);
}

static void free_merge(struct merge *merge)
{
    progress_end(&merge->progress);
    VEC_EACH (entry, merge->ranks) {
        for (struct named_object *object = entry->objects;
             object && object < entry->objects + entry->object_count; object++)
            memory_free(object->name);
        memory_free(entry->objects);
        memory_free(entry->program);
    }
    VEC_FREE(merge->ranks);
    free_draft(&merge->draft);
    block_store_free(&merge->blocks);
    clocks_free(merge);
    shuffle_free(&merge->object_claims);
    VEC_FREE(merge->site_claims);
    map_free(&merge->site_places);
    VEC_FREE(merge->site_keys);
    map_free(&merge->site_numbers);
    memory_free(merge->library);
    VEC_FREE(merge->site_packets);
    VEC_FREE(merge->warnings);
}

void merge_begin_activity(struct merge *merge, const char *activity, uint64_t total)
{
    merge->activity = activity;
    merge->work_done = 0;
    merge->work_total = total;
}

bool merge_checkpoint(struct merge *merge)
{
    const struct merge_request *request = merge->request;
    if (request->deadline_ns && clock_ns(CLOCK_MONOTONIC) >= request->deadline_ns)
        fail(&merge->team.failure, "%s", request->deadline_reason);
    if (!memory_ceiling_allows(0))
        fail(&merge->team.failure, MERGE_NEEDS_TOO_MUCH_MEMORY);
    if (file_writes_were_refused()) /* the cause of any error that says that the disk is full */
        merge->team.failure = (struct failure){MERGE_NEEDS_TOO_MUCH_DISK};
    if (merge->blocks.file.error)
        fail(&merge->team.failure, "cannot write to %s: %s", request->scratch_directory,
             strerror(merge->blocks.file.error));
    if (merge->activity)
        progress_show(&merge->progress, merge->activity, merge->work_done, merge->work_total);
    return !failed(&merge->team.failure);
}

static bool run_phase(struct merge *merge, void (*phase)(struct merge *))
{
    phase(merge);
    merge_checkpoint(merge);
    return team_agree(&merge->team);
}

static bool make_drafts(struct merge *merge)
{
    for (int count = 1;; count++) {
        start_draft(merge);
        bool done = run_phase(merge, scan_ranks) &&
                    (count > 1 || run_phase(merge, resolve_sites)) &&
                    run_phase(merge, compare_arrivals) && run_phase(merge, finish_ranks);
        free_sorters(&merge->draft);
        if (!done)
            return false;
        bool has_changed = review_clocks(merge, count < MAX_DRAFTS);
        done = team_agree(&merge->team);
        if (!done || !has_changed)
            return done;
        free_draft(&merge->draft);
    }
}

bool merge_run(struct transport *transport, const struct merge_request *request,
               struct merge_result *result)
{
    struct merge merge = {
        .team = team_of(transport, (uint32_t)request->job->settings.tree_fan_out),
        .request = request,
        .job = request->job,
        .progress = transport->worker == 0 ? progress_start() : (struct progress){0},
    };
    objects_start_claims(&merge);
    bool done = run_phase(&merge, open_scratch) && run_phase(&merge, survey_ranks) &&
                run_phase(&merge, fit_clocks) && run_phase(&merge, name_objects) &&
                make_drafts(&merge) && run_phase(&merge, compress_blocks) &&
                publish_set(&merge, result);
    result->failure = merge.team.failure;
    free_merge(&merge);
    return done;
}
