/* Opens the worker's ranks and reads their definitions. */
#include "merger/merge.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "spool/directory.h"

#include <string.h>

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void list_threads(struct rank_input *input)
{
    VEC_EACH (stream, input->reader.streams)
        if (stream->id >= SPOOL_FIRST_THREAD_STREAM)
            VEC_PUSH(input->threads, stream->id - SPOOL_FIRST_THREAD_STREAM);
    VEC_SORT(input->threads, compare_numbers);
}

/* One build is one module, wherever each rank found it. */
static uint64_t module_key(const struct spool_module *module)
{
    return *module->build_id ? hash_add_text(0, module->build_id)
                             : hash_add_text(module->modified_ns, module->path);
}

static bool make_keys(struct rank_input *input)
{
    const struct spool_definitions *definitions = &input->definitions;
    input->function_keys = memory_zeroed(definitions->functions.count, sizeof(uint64_t));
    input->module_keys = memory_zeroed(definitions->modules.count, sizeof(uint64_t));
    input->objects = memory_zeroed(definitions->objects.count, sizeof *input->objects);
    if (!input->function_keys || !input->module_keys || !input->objects)
        return false;
    for (size_t i = 0; i < definitions->functions.count; i++)
        if (definitions->functions.items[i].name)
            input->function_keys[i] = hash_add_text(0, definitions->functions.items[i].name);
    for (size_t i = 0; i < definitions->modules.count; i++)
        if (definitions->modules.items[i].path && definitions->modules.items[i].build_id)
            input->module_keys[i] = module_key(&definitions->modules.items[i]);
    return true;
}

static uint32_t first_rank_of(const struct merge *merge, uint64_t worker)
{
    return (uint32_t)((worker * merge->job->ranks + merge->team.workers - 1) / merge->team.workers);
}

void survey_ranks(struct merge *merge)
{
    char spool[PATH_MAX];
    file_join(spool, merge->request->directory, SPOOL_DIRECTORY);
    uint32_t first = first_rank_of(merge, merge->team.worker);
    uint32_t end = first_rank_of(merge, merge->team.worker + 1);
    if (!VEC_RESERVE(merge->ranks, end - first))
        return;
    for (uint32_t rank = first; rank < end; rank++) {
        struct rank_input *input = &merge->ranks.items[merge->ranks.count++];
        *input =
            (struct rank_input){.rank = rank, .init_end_ns = UNKNOWN, .finalize_begin_ns = UNKNOWN};
        input->present = spool_reader_open(&input->reader, spool, merge->job->id, rank) &&
                         spool_definitions_read(&input->definitions, &input->reader) &&
                         make_keys(input);
        spool_reader_release_file(&input->reader);
        list_threads(input);
        if (input->reader.buffers_place && !input->reader.alive &&
            strcmp(merge->request->directory, merge->request->output_directory) == 0)
            spool_directory_collect_buffers(spool, &input->reader.header,
                                            input->reader.buffers_place);
    }
    if (merge->request->job_damage)
        merge_warn(merge, WARN_DAMAGE, "%s", merge->request->job_damage);
}

void rank_input_free(struct rank_input *input)
{
    for (size_t i = 0; input->objects && i < input->definitions.objects.count; i++)
        free(input->objects[i].name);
    free(input->objects);
    free(input->function_keys);
    free(input->module_keys);
    VEC_FREE(input->threads);
    spool_definitions_free(&input->definitions);
    spool_reader_close(&input->reader);
}
