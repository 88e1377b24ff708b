#include "export/jsonl.h"

#include "base/clock.h"
#include "base/macros.h"

struct json *open_record(struct exporter *exporter, const char *type)
{
    json_open(&exporter->json, NULL, '{');
    json_text(&exporter->json, "type", type);
    return &exporter->json;
}

static struct json *open_thread_record(struct exporter *exporter, const char *type)
{
    struct json *json = open_record(exporter, type);
    json_integer(json, "rank", exporter->block->rank);
    json_integer(json, "thread", exporter->block->thread);
    return json;
}

void put_if_known(struct json *json, const char *key, int64_t value)
{
    if (value >= 0)
        json_integer(json, key, value);
}

void put_text_if_known(struct exporter *exporter, const char *key, int64_t text)
{
    if (text != UNKNOWN)
        json_text(&exporter->json, key, exporter->block->texts[text]);
}

static void put_flags(struct json *json, int64_t flags)
{
    static const struct {
        enum call_flag flag;
        const char *key;
    } keys[] = {{CALL_FAILED, "failed"},
                {CALL_NESTED, "nested"},
                {CALL_ABANDONED, "abandoned"},
                {CALL_INTERLEAVED, "interleaved"}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (flags & keys[i].flag)
            json_bool(json, keys[i].key, true);
}

void put_site(struct json *json, const Sysprof__Site *site)
{
    json_text(json, "function", site->function);
    json_text(json, "file", site->file);
    json_count(json, "line", site->has_line ? (int64_t)site->line : UNKNOWN);
}

static void put_call(struct exporter *exporter, const void *row, size_t place)
{
    const struct call_row *call = row;
    const Sysprof__Site *site = exporter->set->sites.items[call->site];
    int64_t end_ns = span_end(call->begin_ns, call->duration_ns);
    bool has_open_end = end_ns == UNKNOWN && !(call->flags & CALL_ABANDONED);
    if (!selection_overlaps(exporter->selection, call->begin_ns,
                            has_open_end ? UNKNOWN : MAX(end_ns, call->begin_ns)))
        return;
    struct json *json = open_thread_record(exporter, "call");
    json_count(json, "id", (int64_t)(exporter->block->first_row + place));
    json_text(json, "name", site->name);
    json_integer(json, "begin_ns", call->begin_ns);
    json_count(json, "end_ns", end_ns);
    json_integer(json, "count", MAX(call->polls, 1));
    put_site(json, site);
    put_if_known(json, "comm", call->comm);
    put_if_known(json, "peer", call->peer);
    put_if_known(json, "tag", call->tag);
    put_if_known(json, "root", call->root);
    put_if_known(json, "bytes", call->bytes);
    put_if_known(json, "window", call->window);
    put_text_if_known(exporter, "path", call->path);
    if (!(call->flags & CALL_TOGETHER))
        put_if_known(json, "collective", call->collective);
    put_if_known(json, "inside_ns", call->inside_ns);
    put_if_known(json, "wait_ns", call->wait_ns);
    put_if_known(json, "waited_for", call->late_rank);
    put_flags(json, call->flags);
    if (call->callers != UNKNOWN)
        put_frames(exporter, "callers", call->callers);
    put_call_counts(exporter, place);
    json_close(json, '}');
}

static void put_call_ref(struct json *json, const char *key, int64_t thread, int64_t id)
{
    if (id < 0) {
        json_null(json, key);
        return;
    }
    json_open(json, key, '[');
    json_integer(json, NULL, thread);
    json_integer(json, NULL, id);
    json_close(json, ']');
}

static void put_message(struct exporter *exporter, const void *row, size_t place)
{
    (void)place;
    const struct message_row *message = row;
    const struct selection *selection = exporter->selection;
    int64_t earlier = MIN(message->send_ns, message->recv_ns);
    int64_t later = MAX(message->send_ns, message->recv_ns);
    if (!selection_overlaps(selection, earlier < 0 ? later : earlier, later) ||
        !(selection_has_rank(selection, exporter->block->rank) ||
          selection_has_rank(selection, message->from)))
        return;
    struct json *json = open_record(
        exporter, message->send_id < 0 || message->recv_id < 0 ? "unmatched" : "message");
    json_count(json, "from", message->from);
    json_integer(json, "to", exporter->block->rank);
    json_count(json, "tag", message->tag);
    json_count(json, "bytes", message->bytes);
    json_count(json, "comm", message->comm);
    json_count(json, "send_ns", message->send_ns);
    json_count(json, "recv_ns", message->recv_ns);
    put_call_ref(json, "send_call", message->send_thread, message->send_id);
    put_call_ref(json, "recv_call", message->recv_thread, message->recv_id);
    put_call_ref(json, "post_call", message->post_thread, message->post_id);
    json_close(json, '}');
}

static void put_gap(struct exporter *exporter, const void *row, size_t place)
{
    (void)place;
    const struct gap_row *gap = row;
    int64_t end_ns = span_end(gap->begin_ns, gap->duration_ns);
    if (!selection_overlaps(exporter->selection, gap->begin_ns, end_ns))
        return;
    struct json *json = open_record(exporter, "gap");
    json_integer(json, "rank", exporter->block->rank);
    json_integer(json, "begin_ns", gap->begin_ns);
    json_count(json, "end_ns", end_ns);
    json_text(json, "reason", exporter->block->texts[gap->reason]);
    json_close(json, '}');
}

static void put_usage(struct exporter *exporter, const void *row, size_t place)
{
    (void)place;
    const struct usage_row *usage = row;
    if (!selection_overlaps(exporter->selection, usage->time_ns, usage->time_ns))
        return;
    struct json *json = open_thread_record(exporter, "usage");
    json_integer(json, "time_ns", usage->time_ns);
    json_count(json, "user_us", usage->user_us);
    json_count(json, "system_us", usage->system_us);
    json_count(json, "minor_faults", usage->minor_faults);
    json_count(json, "major_faults", usage->major_faults);
    json_count(json, "blocks_read", usage->blocks_read);
    json_count(json, "blocks_written", usage->blocks_written);
    json_count(json, "blocked", usage->blocked);
    json_count(json, "preempted", usage->preempted);
    if (usage->cpu_wait_us >= 0)
        json_count(json, "cpu_wait_us", usage->cpu_wait_us);
    if (usage->io_calls >= 0) {
        json_count(json, "bytes_read", usage->bytes_read);
        json_count(json, "bytes_written", usage->bytes_written);
        json_count(json, "io_calls", usage->io_calls);
    }
    json_close(json, '}');
}

static void put_flush(struct exporter *exporter, const void *row, size_t place)
{
    (void)place;
    const struct flush_row *flush = row;
    int64_t end_ns = span_end(flush->begin_ns, flush->duration_ns);
    if (!selection_overlaps(exporter->selection, flush->begin_ns, end_ns))
        return;
    struct json *json = open_thread_record(exporter, "flush");
    json_integer(json, "begin_ns", flush->begin_ns);
    json_count(json, "end_ns", end_ns);
    json_close(json, '}');
}

static void put_total(struct exporter *exporter, const void *row, size_t place)
{
    (void)place;
    const struct total_row *total = row;
    const Sysprof__Site *site = exporter->set->sites.items[total->site];
    struct json *json = open_thread_record(exporter, "total");
    json_text(json, "name", site->name);
    put_site(json, site);
    json_count(json, "count", total->count);
    json_count(json, "time_ns", total->time_ns);
    json_count(json, "bytes", total->bytes);
    put_flags(json, total->flags);
    json_close(json, '}');
}

static void put_members(struct json *json, const char *key, const int32_t *runs, size_t length)
{
    json_open(json, key, '[');
    for (const int32_t *run = runs; length; length -= 3, run += 3)
        for (int64_t i = 0; i < run[2]; i++)
            json_count(json, NULL, run[0] < 0 ? UNKNOWN : run[0] + i * run[1]);
    json_close(json, ']');
}

static void put_group(struct exporter *exporter, const Sysprof__Group *group)
{
    struct json *json = open_record(exporter, group->is_window ? "window" : "communicator");
    json_count(json, group->is_window ? "window" : "comm", (int64_t)group->number);
    json_text(json, "name", group->name);
    json_count(json, "parent", group->has_parent ? (int64_t)group->parent : UNKNOWN);
    put_members(json, "ranks", group->members, group->n_members);
    if (group->n_remote_members)
        put_members(json, "remote_ranks", group->remote_members, group->n_remote_members);
    json_close(json, '}');
}

static const struct row_writer {
    row_exporter *put;
    bool is_of_one_rank; /* so that other ranks' blocks need not be read */
} row_writers[BLOCK_KINDS] = {
    [BLOCK_CALLS] = {put_call, true},
    [BLOCK_MESSAGES] = {put_message, false},
    [BLOCK_GAPS] = {put_gap, true},
    [BLOCK_USAGE] = {put_usage, true},
    [BLOCK_FLUSHES] = {put_flush, true},
    [BLOCK_SAMPLES] = {put_sample, false},
    [BLOCK_TOTALS] = {put_total, true},
    [BLOCK_REGIONS] = {put_region, true},
    [BLOCK_AGGREGATES] = {put_aggregate, false},
    [BLOCK_COUNTERS] = {put_counter, true},
    [BLOCK_SWITCHES] = {put_switch, true},
    [BLOCK_KERNEL] = {put_kernel_event, false},
    [BLOCK_SAMPLE_GAPS] = {put_sample_gap, false},
    [BLOCK_MARKS] = {put_mark, true},
    [BLOCK_STACKS] = {put_stack, true},
};

static void put_block(struct exporter *exporter, struct set_reader *set,
                      const struct index_row *entry)
{
    if (entry->kind < 0 || entry->kind >= BLOCK_KINDS)
        return;
    const struct row_writer *writer = &row_writers[entry->kind];
    struct set_block block;
    if (!selection_overlaps(exporter->selection, entry->begin_ns, entry->end_ns) ||
        (writer->is_of_one_rank && !selection_has_rank(exporter->selection, entry->rank)) ||
        !set_reader_read(set, entry, &block))
        return;
    exporter->block = block.head;
    exporter->next_count = 0;
    for (size_t i = 0; i < block.head->n_groups; i++)
        put_group(exporter, block.head->groups[i]);
    size_t row_size = columns_row_size(entry->kind);
    for (size_t i = 0; i < block.count; i++)
        writer->put(exporter, (const char *)block.rows + i * row_size, i);
}

static void put_clock(struct exporter *exporter, uint32_t rank, const Sysprof__Clock *clock)
{
    static const char *const methods[] = {"unchanged", "probed", "wall_clock", "refined"};
    struct json *json = open_record(exporter, "clock");
    json_integer(json, "rank", rank);
    json_text(json, "node", set_reader_node_of(exporter->set, rank));
    json_text(json, "method",
              (size_t)clock->method < COUNT_OF(methods) ? methods[clock->method] : NULL);
    json_text(json, "source", clock->uses_cycles ? "tsc" : "monotonic");
    json_integer(json, "offset_ns", clock->offset_ns);
    json_real(json, "drift_ppm", clock->drift * 1e6);
    json_integer(json, "reference_ns", clock->reference_ns);
    json_count(json, "bend_ns", (int64_t)clock->bend_ns);
    json_count(json, "error_ns", clock->has_error_ns ? (int64_t)clock->error_ns : UNKNOWN);
    json_count(json, "measured_until_ns",
               clock->has_measured_until_ns ? (int64_t)clock->measured_until_ns : UNKNOWN);
    json_count(json, "moved_receives", (int64_t)clock->moved_receives);
    json_count(json, "longest_move_ns", (int64_t)clock->longest_move_ns);
    json_close(json, '}');
}

void export_jsonl(struct set_reader *set, const struct selection *selection, FILE *out)
{
    struct exporter exporter = {.json = {.out = out}, .set = set, .selection = selection};
    for (uint32_t rank = 0; rank < set->ranks.count; rank++)
        if (set->ranks.items[rank]->has_node && selection_has_rank(selection, rank))
            map_put(&exporter.selected_nodes, set->ranks.items[rank]->node, 1);

    struct json *json = open_record(&exporter, "trace");
    json_integer(json, "format_version", set->format_version);
    json_real(json, "start_unix_s", (double)set->job->start_unix_ns / NS_PER_S);
    json_integer(json, "ranks", set->job->ranks);
    json_text(json, "program", set->job->program);
    json_close(json, '}');
    for (uint32_t rank = 0; rank < set->ranks.count; rank++)
        if (set->ranks.items[rank]->clock && selection_has_rank(selection, rank))
            put_clock(&exporter, rank, set->ranks.items[rank]->clock);
    VEC_EACH (entry, set->index)
        if (!ferror(out))
            put_block(&exporter, set, entry);
    map_free(&exporter.described_metrics);
    map_free(&exporter.selected_nodes);
}
