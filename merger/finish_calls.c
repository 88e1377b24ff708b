/* Turns the draft of a block of calls into the block. */
#include "merger/call_writer.h"
#include "merger/frames.h"
#include "merger/sites.h"

#include "base/memory.h"

enum { CALL_COLUMNS = sizeof(struct call_row) / sizeof(cell) };

struct wait_values {
    int64_t row, wait_ns, late_rank, late_site;
};

/* What the patches make of one row. */
struct patched_row {
    struct call_shape shape;
    struct wait_values wait;
    bool is_reshaped;
    int32_t late_flag;
};

struct finisher {
    struct merge *merge;
    uint64_t rank_and_thread;
    struct draft_head head;
    struct call_shape *shapes;
    const uint16_t *shape_of_row;
    size_t wait_count;
    struct wait_values waits[BLOCK_MAX_ROWS];
    /* For each shape of the draft, and each flag of lateness: 1 + its final number. */
    uint16_t numbers[BLOCK_MAX_ROWS][3];
};

/* The row of the sorter's next patch, which may lie beyond this block. */
ALWAYS_INLINE uint64_t next_patched_row(const struct finisher *finisher, struct sorter *patches)
{
    for (const struct patch *patch; (patch = sorter_first(patches)); sorter_drop(patches)) {
        uint64_t id = patch->id_and_kind / PATCH_KINDS;
        if (patch->rank_and_thread > finisher->rank_and_thread)
            break;
        if (patch->rank_and_thread == finisher->rank_and_thread && id >= finisher->head.first_row)
            return id - finisher->head.first_row;
    }
    return UINT64_MAX;
}

/* In an exchange, one delay makes a rank late to send and to receive. It counts as the former. */
static int64_t weight_of(int64_t wait_ns, int32_t late_flag)
{
    return late_flag == CALL_LATE_RECEIVER ? wait_ns - wait_ns / 8 - 1 : wait_ns;
}

/* The longest wait counts. The other comparisons only keep the choice from depending on order. */
static void add_lateness(const struct merge *merge, struct patched_row *row,
                         const struct patch *patch)
{
    const struct lateness *late = &patch->lateness;
    struct wait_values *wait = &row->wait;
    enum patch_kind kind = patch->id_and_kind % PATCH_KINDS;
    int32_t flag = kind == PATCH_LATE_ARRIVAL    ? CALL_LATE_ARRIVAL
                   : kind == PATCH_LATE_RECEIVER ? CALL_LATE_RECEIVER
                                                 : 0;
    int order = COMPARE(weight_of(late->wait_ns, flag), weight_of(wait->wait_ns, row->late_flag));
    order = order ? order : COMPARE(row->late_flag, flag);
    order = order ? order : COMPARE(late->wait_ns, wait->wait_ns);
    order = order ? order : COMPARE(wait->late_rank, late->rank);
    int32_t site = order < 0 ? UNKNOWN : site_number(merge, late->site_key);
    if (site == UNKNOWN || (order == 0 && site >= wait->late_site))
        return;
    *wait = (struct wait_values){wait->row, late->wait_ns, late->rank, site};
    row->late_flag = flag;
}

/* Returns the next patched row. */
static uint64_t apply_patches(const struct finisher *finisher, struct sorter *patches,
                              struct patched_row *row)
{
    uint64_t next;
    for (; (next = next_patched_row(finisher, patches)) == (uint64_t)row->wait.row;
         sorter_drop(patches)) {
        const struct patch *patch = sorter_first(patches);
        enum patch_kind kind = patch->id_and_kind % PATCH_KINDS;
        row->is_reshaped |= kind < PATCH_LATE_SENDER;
        if (kind < PATCH_LATE_SENDER)
            call_shape_add_transfer(&row->shape, kind, patch->transfer);
        else
            add_lateness(finisher->merge, row, patch);
    }
    return next;
}

static uint16_t add_shape(const struct merge *merge, struct call_shape shape, int32_t late_flag)
{
    const uint64_t *key = VEC_AT(merge->site_keys, shape.site + 1);
    shape.site = key ? site_number(merge, *key) : UNKNOWN;
    shape.flags = (shape.flags & ~SHAPE_COUNTS) | late_flag;
    return shapes_number(&merge->blocks.encoder->shapes, (const cell *)&shape, CALL_SHAPE_WIDTH);
}

ALWAYS_INLINE uint16_t final_number(struct finisher *finisher, uint16_t drafted, int32_t late_flag)
{
    uint16_t *known = &finisher->numbers[drafted][late_flag / CALL_LATE_ARRIVAL];
    if (!*known)
        *known = add_shape(finisher->merge, finisher->shapes[drafted], late_flag) + 1;
    return *known - 1;
}

static void patch_rows(struct finisher *finisher)
{
    struct merge *merge = finisher->merge;
    struct shapes *shapes = &merge->blocks.encoder->shapes;
    struct sorter *own = &merge->draft.late_peers.arrived, *others = &merge->draft.patches.arrived;
    uint64_t next_own = next_patched_row(finisher, own);
    uint64_t next_other = next_patched_row(finisher, others);
    shapes_clear(shapes);
    finisher->wait_count = 0;
    memset(finisher->numbers, 0, finisher->head.shapes * sizeof *finisher->numbers);
    for (size_t place = 0, count = finisher->head.rows; place < count; place++) {
        uint16_t drafted = finisher->shape_of_row[place];
        if (place != next_own && place != next_other) {
            shapes->of_row[place] = final_number(finisher, drafted, 0);
            continue;
        }
        struct patched_row row = {finisher->shapes[drafted], {(int64_t)place, 0, 0, 0}, false, 0};
        if (place == next_own)
            next_own = apply_patches(finisher, own, &row);
        if (place == next_other)
            next_other = apply_patches(finisher, others, &row);
        if (row.wait.wait_ns)
            finisher->waits[finisher->wait_count++] = row.wait;
        shapes->of_row[place] = row.is_reshaped ? add_shape(merge, row.shape, row.late_flag)
                                                : final_number(finisher, drafted, row.late_flag);
    }
}

static void encode_shapes(struct column_encoder *encoder)
{
    size_t count = encoder->shapes.count;
    struct call_row *rows = memory_resize(NULL, count, sizeof *rows);
    if (!rows)
        return;
    for (size_t i = 0; i < count; i++) {
        struct call_shape shape;
        memcpy(&shape, encoder->shapes.cells.items + i * CALL_SHAPE_WIDTH, sizeof shape);
        struct call_row *row = &rows[i];
        row->site = shape.site;
        row->flags = shape.flags;
        row->comm = shape.comm;
        row->peer = shape.peer;
        row->tag = shape.tag;
        row->root = shape.root;
        row->bytes = shape.bytes;
        row->window = shape.window;
        row->path = shape.path;
    }
    columns_encode(encoder, BLOCK_CALLS, CALL_COLUMN(site), CALL_COLUMNS,
                   (const cell *)rows + CALL_COLUMN(site), CALL_COLUMNS, count);
    memory_free(rows);
}

static void put_block(struct finisher *finisher, const struct stored_block *draft, struct cursor in)
{
    struct block_store *store = &finisher->merge->blocks;
    struct column_encoder *encoder = store->encoder;
    struct draft_head *head = &finisher->head;
    uint32_t *frames = frames_take_from_draft(finisher->merge, draft, &in);
    cursor_copy(&in, head, sizeof *head);
    finisher->shapes = (void *)cursor_take(&in, head->shapes * sizeof(struct call_shape)).at;
    finisher->shape_of_row = (const void *)cursor_take(&in, head->rows * sizeof(uint16_t)).at;
    struct cursor columns = cursor_take(&in, head->column_bytes);
    const uint8_t *counted = cursor_take(&in, head->counts * sizeof(struct call_count)).at;
    Sysprof__CallCounts counts;
    int64_t *count_cells = head->counts ? call_counts_fill(&counts, counted, head->counts) : NULL;
    VEC(char *) texts = {0};
    while (cursor_has_more(&in))
        VEC_PUSH(texts, (char *)cursor_text(&in));

    patch_rows(finisher);
    encoder->columns.count = 0;
    bytes_put(&encoder->columns, columns.at, head->column_bytes);
    columns_encode_sparse(encoder, BLOCK_CALLS, CALL_COLUMN(wait_ns), CALL_COLUMN(site),
                          (const cell *)finisher->waits, finisher->wait_count);
    encode_shapes(encoder);

    Sysprof__Block block = SYSPROF__BLOCK__INIT;
    PROTO_SET(block, rank, (uint32_t)draft->entry.rank);
    PROTO_SET(block, thread, draft->thread);
    if (head->first_row)
        PROTO_SET(block, first_row, head->first_row);
    block.counts = count_cells ? &counts : NULL;
    block.frames = frames;
    block.n_frames = frames ? draft->frame_count : 0;
    block.texts = texts.items;
    block.n_texts = texts.count;
    columns_put_encoded(&store->packet, encoder, block, BLOCK_CALLS, head->rows);
    block_store_add(store, *draft);
    finisher->merge->work_done += head->rows;
    VEC_FREE(texts);
    memory_free(count_cells);
    memory_free(frames);
}

void finish_call_block(struct merge *merge, const struct stored_block *draft)
{
    size_t size = (size_t)draft->entry.size;
    struct finisher *finisher = memory_resize(NULL, 1, sizeof *finisher);
    if (finisher && block_store_fetch(&merge->blocks, (uint64_t)draft->entry.offset, size)) {
        byte_vec bytes = merge->blocks.packet;
        merge->blocks.packet = (byte_vec){0};
        finisher->merge = merge;
        finisher->rank_and_thread = key_pair((uint32_t)draft->entry.rank, draft->thread);
        put_block(finisher, draft, cursor_over(bytes.items, size));
        VEC_FREE(bytes);
    }
    memory_free(finisher);
}
