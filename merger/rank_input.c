#include "merger/rank_input.h"

#include "base/hash.h"
#include "base/memory.h"

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void list_threads(struct rank_input *input)
{
    VEC_EACH (stream, input->reader.streams)
        if (spool_stream_has_calls(stream->id))
            VEC_PUSH(input->threads, stream->id - SPOOL_FIRST_THREAD_STREAM);
        else if (spool_stream_has_totals(stream->id))
            VEC_PUSH(input->total_streams, stream->id);
    VEC_SORT(input->threads, compare_numbers);
    VEC_SORT(input->total_streams, compare_numbers);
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
    if (!input->function_keys || !input->module_keys)
        return false;
    for (size_t i = 0; i < definitions->functions.count; i++)
        if (definitions->functions.items[i].name)
            input->function_keys[i] = hash_add_text(0, definitions->functions.items[i].name);
    for (size_t i = 0; i < definitions->modules.count; i++)
        if (definitions->modules.items[i].path && definitions->modules.items[i].build_id)
            input->module_keys[i] = module_key(&definitions->modules.items[i]);
    return true;
}

bool rank_input_open(struct rank_input *input, struct merge *merge, struct rank_entry *entry)
{
    *input =
        (struct rank_input){.merge = merge, .entry = entry, .rank = entry->rank, .reader.fd = -1};
    if (!block_store_fetch(&merge->blocks, entry->saved_offset, entry->saved_size))
        return false;
    spool_reader_restore(&input->reader,
                         cursor_over(merge->blocks.packet.items, entry->saved_size));
    if (!entry->present)
        return false;
    if (!spool_definitions_read(&input->definitions, &input->reader) ||
        input->definitions.objects.count != entry->object_count)
        return memory_ran_out()
                   ? false
                   : fail(&merge->team.failure, "rank %u's spool changed or went during the merge",
                          entry->rank);
    list_threads(input);
    return make_keys(input);
}

void rank_input_close(struct rank_input *input)
{
    memory_free(input->function_keys);
    memory_free(input->module_keys);
    VEC_FREE(input->threads);
    VEC_FREE(input->total_streams);
    map_free(&input->call_counts);
    map_free(&input->call_writers);
    spool_definitions_free(&input->definitions);
    spool_reader_close(&input->reader);
}

int32_t object_number(const struct rank_input *input, const struct spool_object *object,
                      enum spool_object_kind kind)
{
    return object && object->kind == kind
               ? input->entry->objects[object - input->definitions.objects.items].number
               : UNKNOWN;
}

int32_t object_peer(const struct rank_input *input, const struct spool_object *object, int32_t peer)
{
    if (!object || object_number(input, object, object->kind) == UNKNOWN)
        return UNKNOWN;
    if (peer == SPOOL_ROOT)
        return (int32_t)input->rank;
    const struct spool_object *members = object_members(input, object);
    return spool_group_member(members->remote.size ? &members->remote : &members->local, peer);
}
