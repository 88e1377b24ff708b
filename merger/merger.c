#include "merger/merge.h"

#include "base/file.h"

#include <errno.h>
#include <string.h>

/* At most six sorters are filling at once. The rest of the budget is for buffers in transit. */
enum { MEMORY_SHARES = 8 };

_Static_assert(sizeof(struct endpoint) <= SHUFFLE_MAX_RECORD_SIZE, "it is shuffled");
_Static_assert(sizeof(struct sorted_message) <= SORTER_MAX_WORDS * sizeof(record_word),
               "it is sorted");

static struct sorter_setup setup_for(struct merge *merge, size_t record_size, size_t key_words)
{
    return (struct sorter_setup){record_size, key_words,
                                 ((size_t)merge->request->memory_mb << 20) / MEMORY_SHARES,
                                 merge->request->output_directory, &merge->team.failure};
}

static void start(struct merge *merge)
{
    struct team *team = &merge->team;
    struct sorter_setup endpoints = setup_for(merge, sizeof(struct endpoint), ENDPOINT_KEY_WORDS);
    merge->sends = shuffle_start(team, endpoints);
    merge->receives = sorter_start(endpoints);
    merge->arrivals =
        shuffle_start(team, setup_for(merge, sizeof(struct arrival), ARRIVAL_KEY_WORDS));
    merge->patches = shuffle_start(team, setup_for(merge, sizeof(struct patch), PATCH_KEY_WORDS));
    merge->messages =
        sorter_start(setup_for(merge, sizeof(struct sorted_message), MESSAGE_KEY_WORDS));
    merge->blocks.fd = file_open_scratch(merge->request->output_directory);
    if (merge->blocks.fd < 0)
        fail(&team->failure, "cannot write to %s: %s", merge->request->output_directory,
             strerror(errno));
}

static void finish(struct merge *merge)
{
    VEC_EACH (input, merge->ranks)
        rank_input_free(input);
    VEC_FREE(merge->ranks);
    shuffle_free(&merge->sends);
    shuffle_free(&merge->arrivals);
    shuffle_free(&merge->patches);
    sorter_free(&merge->receives);
    sorter_free(&merge->messages);
    VEC_FREE(merge->wildcards);
    map_free(&merge->site_numbers);
    VEC_FREE(merge->site_claims);
    block_store_free(&merge->blocks);
    VEC_FREE(merge->node_packets);
    VEC_FREE(merge->site_packets);
    VEC_FREE(merge->rank_packets);
    VEC_FREE(merge->request_waits);
    VEC_FREE(merge->message_waits);
    VEC_FREE(merge->warnings);
}

void merge_check_deadline(struct merge *merge)
{
    const struct merge_request *request = merge->request;
    if (request->deadline_ns && clock_ns(CLOCK_MONOTONIC) >= request->deadline_ns)
        fail(&merge->team.failure, "%s", request->deadline_reason);
}

void merge_add_patch(struct merge *merge, uint32_t rank, struct call_ref call, struct patch patch)
{
    patch.rank_and_thread = key_pair(rank, (uint32_t)call.thread);
    patch.id = (uint64_t)call.id;
    if (call.id != UNKNOWN)
        shuffle_add(&merge->patches, merge_worker_of(merge, rank), &patch);
}

void merge_add_wait(struct merge *merge, uint32_t rank, struct call_ref call, struct patch wait)
{
    if (wait.wait_ns > 0 && wait.late_site_key && wait.late_rank != rank)
        merge_add_patch(merge, rank, call, wait);
}

bool merge_run(struct transport *transport, const struct merge_request *request,
               struct merge_result *result)
{
    static void (*const phases[])(struct merge *) = {
        start,          survey_ranks,     fit_clocks,    name_objects, scan_calls,
        match_messages, compare_arrivals, resolve_sites, write_ranks,
    };
    struct merge merge = {
        .team = {transport,
                 transport->worker,
                 transport->workers,
                 (uint32_t)request->job->settings.tree_fan_out,
                 {""}},
        .request = request,
        .job = request->job,
    };
    bool done = true;
    for (size_t i = 0; done && i < COUNT_OF(phases); i++) {
        phases[i](&merge);
        merge_check_deadline(&merge);
        done = team_agree(&merge.team);
    }
    done = done && publish_set(&merge, result);
    result->failure = merge.team.failure;
    finish(&merge);
    return done;
}
