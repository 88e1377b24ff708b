#include "merger/manifest.h"

#include "base/crc32c.h"
#include "base/memory.h"
#include "base/text.h"
#include "config.h"
#include "config/options.h"
#include "merger/clocks.h"

static void describe_settings(const struct settings *settings, Sysprof__Job__Setting *records,
                              Sysprof__Job__Setting **pointers)
{
    byte_vec value = {0};
    for (size_t i = 0; i < option_table.count; i++) {
        sysprof__job__setting__init(pointers[i] = &records[i]);
        records[i].name = (char *)option_table.entries[i].name;
        records[i].value =
            memory_copy_text(option_format(&option_table.entries[i], settings, &value));
        if (records[i].value)
            text_make_utf8(records[i].value);
    }
    VEC_FREE(value);
}

static void put_job(byte_vec *manifest, const struct merge *merge, Sysprof__Job__Setting *records,
                    Sysprof__Job__Setting **pointers)
{
    const struct settings *settings = &merge->job->settings;
    describe_settings(settings, records, pointers);
    char program[sizeof merge->job->program], label[sizeof merge->job->label];
    text_format(program, sizeof program, "%s", merge->job->program);
    text_format(label, sizeof label, "%s", merge->job->label);
    text_make_utf8(program);
    text_make_utf8(label);

    Sysprof__Job job = SYSPROF__JOB__INIT;
    job.program = program;
    job.label = label;
    job.mpi_library = merge->library;
    job.merged_by = PACKAGE_VERSION;
    job.settings = pointers;
    job.n_settings = option_table.count;
    PROTO_SET(job, ranks, merge->job->ranks);
    PROTO_SET(job, start_unix_ns,
              merge->start_unix_ns ? merge->start_unix_ns : merge->job->created_unix_ns);
    PROTO_SET(job, records_calls,
              settings->mpi_enabled &&
                  (settings->mode != MODE_BURSTS || settings->burst_statistics));
    PROTO_SET(job, mode, (Sysprof__Job__Mode)settings->mode);
    Sysprof__Job__Setting facts[SLURM_FACTS], *known_facts[SLURM_FACTS];
    job.slurm = known_facts;
    for (size_t i = 0; i < SLURM_FACTS; i++) {
        sysprof__job__setting__init(&facts[i]);
        facts[i].name = (char *)slurm_fact_names[i];
        facts[i].value = (char *)merge->job->slurm[i];
        if (*facts[i].value && text_is_utf8(facts[i].value))
            known_facts[job.n_slurm++] = &facts[i];
    }
    packet_put(manifest, &job);
    for (size_t i = 0; i < option_table.count; i++)
        memory_free(records[i].value);
}

static Sysprof__Rank__Ending ending_of(const struct rank_entry *entry)
{
    _Static_assert((int)SPOOL_ENDED_SIGNAL == (int)SYSPROF__RANK__ENDING__SIGNAL,
                   "the same values");
    if (entry->is_running)
        return SYSPROF__RANK__ENDING__RUNNING;
    return entry->ending ? (Sysprof__Rank__Ending)entry->ending : SYSPROF__RANK__ENDING__KILLED;
}

static void put_rank(byte_vec *out, const struct rank_entry *entry)
{
    Sysprof__Rank record = SYSPROF__RANK__INIT;
    Sysprof__Clock clock = clocks_describe(entry);
    if (entry->present) {
        PROTO_SET(record, ending, ending_of(entry));
        PROTO_SET(record, ending_code, entry->ending_code);
        PROTO_SET(record, node, entry->node);
        PROTO_SET(record, pid, entry->pid);
        PROTO_SET(record, end_ns, entry->end_ns);
        PROTO_SET(record, any_thread_may_call, entry->any_thread_may_call);
        record.program = entry->program;
        record.clock = &clock;
    }
    if (entry->init_end_ns != UNKNOWN)
        PROTO_SET(record, init_end_ns, entry->init_end_ns);
    if (entry->finalize_begin_ns != UNKNOWN) {
        PROTO_SET(record, finalize_begin_ns, entry->finalize_begin_ns);
        PROTO_SET(record, ending_ns, MAX(entry->ending_ns, 0));
    }
    packet_put(out, &record);
}

void manifest_begin(struct merge *merge, byte_vec *manifest, struct failure *first_damage)
{
    if (merge->team.worker == 0) {
        Sysprof__Job__Setting *settings = memory_zeroed(option_table.count, sizeof *settings);
        Sysprof__Job__Setting **pointers = memory_zeroed(option_table.count, sizeof(void *));
        packet_put_header(manifest, merge->job->id);
        if (settings && pointers)
            put_job(manifest, merge, settings, pointers);
        memory_free(settings);
        memory_free(pointers);
        clocks_put_nodes(merge, manifest);
    }
    byte_vec ranks = {0};
    VEC_EACH (entry, merge->ranks)
        put_rank(&ranks, entry);
    byte_vec *lists[] = {&ranks, &merge->site_packets, &merge->draft.request_waits,
                         &merge->draft.message_waits};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        team_gather(&merge->team, lists[i], NULL);
        bytes_put(manifest, lists[i]->items, lists[i]->count);
        VEC_FREE(*lists[i]);
    }
    gather_warnings(merge, manifest, first_damage);
}

void manifest_add_file(byte_vec *manifest, const char *name, uint64_t size)
{
    Sysprof__File file = SYSPROF__FILE__INIT;
    file.name = (char *)name;
    PROTO_SET(file, size, size);
    packet_put(manifest, &file);
}

void manifest_end(byte_vec *manifest, struct column_encoder *encoder, struct index_row *index,
                  size_t count)
{
    for (size_t at = 0; at < count; at += BLOCK_MAX_ROWS)
        columns_put(manifest, encoder, (Sysprof__Block)SYSPROF__BLOCK__INIT, BLOCK_INDEX,
                    index + at, MIN(count - at, BLOCK_MAX_ROWS));
    Sysprof__Footer footer = SYSPROF__FOOTER__INIT;
    PROTO_SET(footer, crc32c, crc32c(0, manifest->items, manifest->count));
    packet_put(manifest, &footer);
}
