/* Numbers the nodes and gives each rank its clock. Worker 0 does the arithmetic, on one small
 * record from each rank. */
#include "merger/merge.h"

#include "base/hash.h"
#include "base/memory.h"

#include <string.h>

static void put_evidence(byte_vec *out, const struct rank_input *input)
{
    const struct spool_definitions *definitions = &input->definitions;
    struct clock_evidence evidence;
    memset(&evidence, 0, sizeof evidence);
    evidence.present = input->present;
    evidence.uses_cycles = definitions->uses_cycles;
    evidence.boot_id = definitions->boot_id;
    evidence.first_ticks = definitions->first_ticks;
    evidence.first_anchor = definitions->first_anchor;
    evidence.last_anchor = definitions->last_anchor;
    evidence.probe_count = (uint32_t)definitions->probes.count;
    if (evidence.probe_count) {
        evidence.probes[0] = definitions->probes.items[0];
        evidence.probes[1] = VEC_LAST(definitions->probes);
    }
    bytes_put(out, &evidence, sizeof evidence);
    bytes_put_text(out, input->present ? definitions->host : "");
}

/* Returns how many nodes there are. */
static size_t take_evidence(struct merge *merge, struct cursor in, struct clock_evidence *ranks)
{
    struct map numbers = {0};
    for (uint32_t rank = 0; rank < merge->job->ranks; rank++) {
        cursor_copy(&in, &ranks[rank], sizeof *ranks);
        Sysprof__Node node = SYSPROF__NODE__INIT;
        node.name = (char *)cursor_text(&in);
        uint64_t key = hash_add_text(0, node.name);
        if (ranks[rank].present && !map_get(&numbers, key) &&
            map_put(&numbers, key, numbers.count + 1))
            packet_put(&merge->node_packets, &node);
        ranks[rank].present &= map_get(&numbers, key) != 0;
        ranks[rank].node = (uint32_t)map_get(&numbers, key) - 1;
    }
    size_t count = numbers.count;
    map_free(&numbers);
    return count;
}

static void fit_and_address(struct merge *merge, struct cursor in, parcel_vec *answers)
{
    uint32_t count = merge->job->ranks;
    struct clock_evidence *ranks = memory_zeroed(count, sizeof *ranks);
    struct rank_clock *clocks = memory_zeroed(count, sizeof *clocks);
    if (ranks && clocks) {
        size_t nodes = take_evidence(merge, in, ranks);
        merge->start_unix_ns =
            clock_fit_job(ranks, count, nodes, merge->job->settings.synchronization, clocks);
        for (uint32_t rank = 0; rank < count; rank++) {
            byte_vec *answer = parcel_for(answers, merge_worker_of(merge, rank));
            bytes_put(answer, &clocks[rank], sizeof *clocks);
            bytes_put_number(answer, ranks[rank].node);
        }
    }
    free(ranks);
    free(clocks);
}

void fit_clocks(struct merge *merge)
{
    byte_vec bytes = {0};
    parcel_vec answers = {0};
    VEC_EACH (input, merge->ranks)
        put_evidence(&bytes, input);
    team_gather(&merge->team, &bytes, NULL);
    if (merge->team.worker == 0)
        fit_and_address(merge, cursor_over(bytes.items, bytes.count), &answers);
    bytes.count = 0;
    team_exchange(&merge->team, &answers, &bytes);

    struct cursor in = cursor_over(bytes.items, bytes.count);
    VEC_EACH (input, merge->ranks) {
        cursor_copy(&in, &input->clock, sizeof input->clock);
        input->node = (uint32_t)cursor_number(&in);
        if (input->clock.method == CLOCK_BY_WALL)
            merge_warn(merge, WARN_NOTE,
                       "some nodes have no clock probe and were aligned by their wall clocks, so "
                       "times compare between nodes only as well as those agree");
    }
    VEC_FREE(bytes);
}
