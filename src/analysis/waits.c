#include "analysis/waits.h"

#include "base/file.h"

struct sorter analysis_sorter(size_t record_size, size_t key_words, struct failure *failure)
{
    enum { MEMORY_BYTES = 16 << 20 };
    return sorter_start((struct sorter_setup){.record_size = record_size,
                                              .key_words = key_words,
                                              .memory_bytes = MEMORY_BYTES,
                                              .scratch_directory = file_temporary_directory(),
                                              .failure = failure});
}

struct waits waits_start(struct summary *summary, struct failure *failure)
{
    return (struct waits){summary, analysis_sorter(sizeof(struct wait), 1, failure)};
}

/* Only what lies within the run counts. */
static int64_t add(struct waits *waits, struct wait wait)
{
    wait.begin_ns = MAX(wait.begin_ns, waits->summary->begin_ns);
    wait.end_ns = MIN(wait.end_ns, waits->summary->end_ns);
    if (wait.end_ns <= wait.begin_ns || waits->summary->begin_ns == UNKNOWN)
        return 0;
    void *place = sorter_place(&waits->sorter, sizeof wait);
    if (place)
        memcpy(place, &wait, sizeof wait);
    return wait.end_ns - wait.begin_ns;
}

void waits_add_call(struct waits *waits, uint32_t rank, uint32_t thread,
                    const struct call_row *call)
{
    enum finding_kind kind = call->flags & CALL_LATE_ARRIVAL    ? FINDING_COLLECTIVE
                             : call->flags & CALL_LATE_RECEIVER ? FINDING_LATE_RECEIVER
                                                                : FINDING_LATE_SENDER;
    add(waits, (struct wait){call->begin_ns + call->wait_ns, call->begin_ns, rank,
                             (uint32_t)call->late_rank,
                             waits->summary->sites[call->late_site].first_alike, thread, kind});
}

void waits_add_flushes(struct waits *waits, const struct set_block *block)
{
    const struct flush_row *rows = block->rows;
    uint32_t rank = block->head->rank;
    for (const struct flush_row *row = rows; row < rows + block->count; row++)
        waits->summary->flush_ns +=
            (double)add(waits, (struct wait){row->begin_ns + row->duration_ns, row->begin_ns, rank,
                                             rank, 0, block->head->thread, WAIT_FOR_TRACER});
}

uint32_t last_rank_to_finish(const struct summary *summary)
{
    uint32_t last = 0;
    for (uint32_t rank = 1; rank < summary->set->ranks.count; rank++)
        if (summary_end_of_work(summary, rank) > summary_end_of_work(summary, last))
            last = rank;
    return last;
}

void waits_conclude(struct waits *waits)
{
    const struct summary *summary = waits->summary;
    uint32_t last = last_rank_to_finish(summary);
    int64_t site = summary->ranks[last].finalize_site;
    for (uint32_t rank = 0; site != UNKNOWN && rank < summary->set->ranks.count; rank++)
        if (summary->ranks[rank].finalize_site != UNKNOWN)
            add(waits, (struct wait){summary->end_ns, summary_end_of_work(summary, rank), rank,
                                     last, (uint32_t)site, summary->ranks[rank].lead_thread,
                                     FINDING_LATE_FINISH});
    sorter_sort(&waits->sorter);
}

void waits_free(struct waits *waits)
{
    sorter_free(&waits->sorter);
}
