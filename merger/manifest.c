#include "merger/manifest.h"

#include "base/crc32c.h"
#include "base/memory.h"
#include "base/text.h"
#include "config.h"
#include "config/options.h"

struct setting {
    Sysprof__Job__Setting record;
    char value[SETTING_TEXT_SIZE];
};

static void put_job(byte_vec *manifest, const struct merge *merge, struct setting *settings,
                    Sysprof__Job__Setting **pointers)
{
    for (size_t i = 0; i < option_count; i++) {
        sysprof__job__setting__init(pointers[i] = &settings[i].record);
        option_format(&option_table[i], &merge->job->settings, settings[i].value);
        text_make_utf8(settings[i].value);
        pointers[i]->name = (char *)option_table[i].name;
        pointers[i]->value = settings[i].value;
    }
    char program[sizeof merge->job->program], label[sizeof merge->job->label];
    text_format(program, sizeof program, "%s", merge->job->program);
    text_format(label, sizeof label, "%s", merge->job->label);
    text_make_utf8(program);
    text_make_utf8(label);

    Sysprof__Job job = SYSPROF__JOB__INIT;
    job.program = program;
    job.label = label;
    job.mpi_library = merge->ranks.items[0].definitions.library;
    job.merged_by = PACKAGE_VERSION;
    job.settings = pointers;
    job.n_settings = option_count;
    PROTO_SET(job, ranks, merge->job->ranks);
    PROTO_SET(job, start_unix_ns,
              merge->start_unix_ns ? merge->start_unix_ns : merge->job->created_unix_ns);
    PROTO_SET(job, records_calls, merge->job->settings.mpi_enabled);
    packet_put(manifest, &job);
}

void manifest_begin(struct merge *merge, byte_vec *manifest, struct failure *first_damage)
{
    if (merge->team.worker == 0) {
        struct setting *settings = memory_zeroed(option_count, sizeof *settings);
        Sysprof__Job__Setting **pointers = memory_zeroed(option_count, sizeof(void *));
        packet_put_header(manifest, merge->job->id);
        if (settings && pointers)
            put_job(manifest, merge, settings, pointers);
        free(settings);
        free(pointers);
    }
    byte_vec *lists[] = {&merge->node_packets, &merge->rank_packets, &merge->site_packets,
                         &merge->request_waits, &merge->message_waits};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        team_gather(&merge->team, lists[i], NULL);
        bytes_put(manifest, lists[i]->items, lists[i]->count);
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

void manifest_end(byte_vec *manifest, const struct index_row *index, size_t count)
{
    for (size_t at = 0; at < count; at += BLOCK_MAX_ROWS)
        columns_put(manifest, (Sysprof__Block)SYSPROF__BLOCK__INIT, BLOCK_INDEX, index + at,
                    MIN(count - at, BLOCK_MAX_ROWS));
    Sysprof__Footer footer = SYSPROF__FOOTER__INIT;
    PROTO_SET(footer, crc32c, crc32c(0, manifest->items, manifest->count));
    packet_put(manifest, &footer);
}
