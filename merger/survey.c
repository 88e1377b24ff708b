/* Takes from each of the worker's ranks what the job has to agree on, and saves its reader, so
 * that a running rank is seen as it is now. */
#include "merger/clocks.h"
#include "merger/objects.h"

#include "base/file.h"
#include "base/memory.h"
#include "spool/directory.h"
#include "spool/paths.h"
#include "spool/staging.h"

#include <unistd.h>

static uint32_t first_rank_of(const struct merge *merge, uint64_t worker)
{
    return (uint32_t)((worker * merge->job->ranks + merge->team.workers - 1) / merge->team.workers);
}

static void note_process(struct rank_entry *entry, const struct spool_reader *reader,
                         const struct spool_definitions *definitions)
{
    const struct spool_status *status = &reader->header.status;
    entry->is_running =
        reader->alive && !status->final_length && status->ending <= SPOOL_ENDED_FINALIZE;
    entry->pid = reader->header.pid;
    entry->ending = (uint8_t)status->ending;
    entry->ending_code = status->ending_code;
    entry->any_thread_may_call = definitions->any_thread_may_call;
    entry->program = entry->present ? memory_copy_text(definitions->program) : NULL;
}

struct places {
    char spool[PATH_MAX], staging[PATH_MAX];
    bool has_staging;
};

static bool open_reader(struct spool_reader *reader, const struct spool_job *job,
                        const struct places *places, uint32_t rank)
{
    char path[PATH_MAX];
    bool is_staged = places->has_staging && spool_rank_path(path, places->staging, rank) &&
                     access(path, F_OK) == 0;
    if (spool_reader_open(reader, is_staged ? places->staging : places->spool, job->id, rank))
        return true;
    if (!is_staged && reader->fd < 0 && spool_staging_path(path, job)) {
        reader->damage = (struct failure){""};
        fail(&reader->damage,
             "some ranks' files are missing, or still in %s on other nodes; to collect them, run "
             "sysprof-merge on each of those",
             path);
    }
    return false;
}

static void survey_rank(struct merge *merge, const struct places *places, struct rank_entry *entry)
{
    struct spool_reader reader;
    struct spool_definitions definitions = {0};
    entry->present = open_reader(&reader, merge->job, places, entry->rank) &&
                     spool_definitions_read(&definitions, &reader);
    note_process(entry, &reader, &definitions);
    clocks_note_rank(merge, entry, &definitions);
    if (entry->present)
        objects_claim(merge, entry, &definitions);
    if (entry->rank == 0 && definitions.library)
        merge->library = memory_copy_text(definitions.library);

    spool_reader_save(&reader, &merge->blocks.packet);
    entry->saved_size = (uint32_t)merge->blocks.packet.count;
    entry->saved_offset = block_store_stash(&merge->blocks);
    merge->spool_bytes += reader.size;
    VEC_EACH (stream, reader.streams)
        merge->pairs_by_class |= spool_stream_has_calls(stream->id) && stream->start;
    spool_definitions_free(&definitions);
    spool_reader_close(&reader);
}

void survey_ranks(struct merge *merge)
{
    struct places places;
    file_join(places.spool, merge->request->directory, SPOOL_DIRECTORY);
    places.has_staging = spool_staging_find(places.staging, merge->job, places.spool);
    uint32_t first = first_rank_of(merge, merge->team.worker);
    uint32_t end = first_rank_of(merge, merge->team.worker + 1);
    if (!VEC_RESERVE(merge->ranks, end - first))
        end = first;
    merge_begin_activity(merge, "opening the ranks' files", end - first);
    for (uint32_t rank = first; rank < end && merge_checkpoint(merge); rank++, merge->work_done++) {
        struct rank_entry *entry = &merge->ranks.items[merge->ranks.count++];
        *entry = (struct rank_entry){.rank = rank};
        survey_rank(merge, &places, entry);
    }
    merge->pairs_by_class = !team_all(&merge->team, !merge->pairs_by_class);
    merge->saved_bytes = file_writer_position(&merge->blocks.file);
    if (merge->request->job_damage)
        merge_warn(merge, WARN_DAMAGE, "%s", merge->request->job_damage);
}
