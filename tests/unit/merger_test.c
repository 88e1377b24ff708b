#include "unit.h"

#include "base/memory.h"
#include "merger/bundles.h"
#include "proto/column_reader.h"
#include "proto/column_writer.h"
#include "proto/time_coder.h"

#include <string.h>

/* Each record has its number, and a payload that follows from that. */
static void sort_some(size_t memory_bytes, uint64_t count, uint64_t distinct)
{
    struct failure failure = {""};
    struct sorter sorter =
        sorter_start((struct sorter_setup){32, 2, true, memory_bytes, ".", &failure});
    for (uint64_t i = 0; i < count; i++) {
        uint64_t record[7] = {next_random() % 50, next_random() % distinct, i, i % 25, ~i, i, i};
        sorter_add(&sorter, record);
    }
    sorter_sort(&sorter);
    uint64_t previous[3] = {0}, seen = 0, sum = 0;
    for (const uint64_t *record; (record = sorter_first(&sorter)); sorter_drop(&sorter), seen++) {
        int word = record[0] != previous[0] ? 0 : record[1] != previous[1] ? 1 : 2;
        assert_true(record[word] > previous[word] || !seen);
        memcpy(previous, record, sizeof previous);
        assert_int_equal(record[3], record[2] % 25);
        assert_memory_equal(record + 4, ((uint64_t[]){~record[2], record[2], record[2]}),
                            record[3]);
        sum += record[2];
    }
    assert_int_equal(seen, count);
    assert_int_equal(sum, count * (count - 1) / 2);
    assert_false(failed(&failure));
    sorter_free(&sorter);
}

TEST(the_sorter_is_stable_in_memory_through_runs_and_through_runs_of_runs)
{
    static const size_t memories[] = {8 << 20, 256 << 10, 8 << 10};
    for (size_t i = 0; i < COUNT_OF(memories); i++) {
        sort_some(memories[i], 20000, UINT64_MAX);
        sort_some(memories[i], 20000, 3);
        sort_some(memories[i], 0, 1);
    }
}

static struct endpoint endpoint_number(uint64_t order, uint64_t channels)
{
    uint64_t chance = hash_add(1, order);
    return (struct endpoint){.channel = {0, 0, chance % channels},
                             .order = order,
                             .tag = order % 11 ? 5 : (int32_t)order,
                             .post_id = (int64_t)order - 1,
                             .time_ns = (int64_t)(chance >> 6),
                             .bytes = (int64_t)(chance >> 20) % 3 - 2,
                             .site_key = chance >> 62,
                             .done_id = (int64_t)order / 5,
                             .wait_begin_ns = UNKNOWN,
                             .waiting_thread = order % 97 ? UNKNOWN : 3};
}

static void bundle_some(uint64_t channels)
{
    enum { COUNT = 30000, OPEN = 40 };
    struct team team = {.workers = 1};
    struct shuffle shuffle =
        shuffle_start(&team, (struct sorter_setup){sizeof(struct bundle), BUNDLE_KEY_WORDS, true,
                                                   64 << 10, ".", &team.failure});
    struct bundler bundler = {.shuffle = &shuffle, .ranks = 1};
    uint64_t open[OPEN], next = 0, seen = 0;
    while (next < OPEN)
        open[next] = next, next++;
    for (size_t left = OPEN; left;) { /* requests end in any order */
        uint64_t *place = &open[next_random() % left];
        struct endpoint endpoint = endpoint_number(*place, channels);
        bundler_add(&bundler, &endpoint);
        *place = next < COUNT ? next++ : open[--left];
    }
    bundler_flush(&bundler);
    sorter_sort(&shuffle.arrived);

    struct endpoint_stream stream = endpoint_stream_start(&shuffle.arrived);
    uint64_t last_key = 0;
    for (const struct bundle_reader *reader; (reader = endpoint_stream_first(&stream));
         endpoint_stream_drop(&stream, 1), seen++) {
        struct endpoint expected = endpoint_number(reader->endpoint.order, channels);
        assert_memory_equal(&reader->endpoint, &expected, sizeof expected);
        uint64_t key = expected.channel.tag * COUNT + expected.order + 1;
        assert_true(key > last_key);
        last_key = key;
    }
    assert_int_equal(seen, COUNT);
    endpoint_stream_free(&stream);
    bundler_free(&bundler);
    shuffle_free(&shuffle);
}

TEST(bundles_give_endpoints_back_by_channel_and_order)
{
    bundle_some(1);
    bundle_some(20);
    bundle_some(5000);
}

TEST(rows_match_the_schema)
{
    assert_int_equal(columns_row_size(BLOCK_CALLS), sizeof(struct call_row));
    assert_int_equal(columns_row_size(BLOCK_MESSAGES), sizeof(struct message_row));
    assert_int_equal(columns_row_size(BLOCK_GAPS), sizeof(struct gap_row));
    assert_int_equal(columns_row_size(BLOCK_USAGE), sizeof(struct usage_row));
    assert_int_equal(columns_row_size(BLOCK_FLUSHES), sizeof(struct flush_row));
    assert_int_equal(columns_row_size(BLOCK_SAMPLES), sizeof(struct sample_row));
    assert_int_equal(columns_row_size(BLOCK_INDEX), sizeof(struct index_row));
    assert_int_equal(columns_row_size(BLOCK_TOTALS), sizeof(struct total_row));
    assert_int_equal(columns_row_size(BLOCK_REGIONS), sizeof(struct region_row));
    assert_int_equal(columns_row_size(BLOCK_MARKS), sizeof(struct mark_row));
    assert_int_equal(columns_row_size(BLOCK_STACKS), sizeof(struct stack_row));
    assert_int_equal(columns_row_size(BLOCK_SAMPLE_GAPS), sizeof(struct sample_gap_row));
    assert_int_equal(columns_row_size(BLOCK_AGGREGATES), sizeof(struct aggregate_row));
}

TEST(any_rows_read_back_from_a_block_under_a_mebibyte)
{
    static int64_t cells[BLOCK_MAX_ROWS * sizeof(struct region_row) / sizeof(int64_t)];
    struct column_encoder *encoder = memory_zeroed(1, sizeof *encoder);
    for (enum block_kind kind = BLOCK_CALLS; kind < BLOCK_KINDS; kind++) {
        for (int variety = 0; variety < 3; variety++) {
            for (size_t i = 0; i < sizeof cells / sizeof *cells; i++)
                cells[i] =
                    (int64_t)(variety == 2 ? next_random() : next_random() % (variety + 1) - 1);
            byte_vec bytes = {0}, rows = {0}, spoilt = {0};
            for (struct call_row *call = (void *)cells;
                 kind == BLOCK_CALLS && call < (struct call_row *)cells + BLOCK_MAX_ROWS; call++) {
                call->inside_ns = call->polls == UNKNOWN ? UNKNOWN : call->inside_ns;
                if (call->wait_ns == UNKNOWN)
                    call->late_rank = call->late_site = UNKNOWN;
            }
            bytes_put(&spoilt, cells, sizeof cells);
            assert_true(columns_put(&bytes, encoder, (Sysprof__Block)SYSPROF__BLOCK__INIT, kind,
                                    spoilt.items, BLOCK_MAX_ROWS));
            assert_true(bytes.count < 1 << 20);
            struct cursor in = cursor_over(bytes.items, bytes.count);
            Sysprof__Packet *packet = packet_take(&in);
            assert_true(columns_take(packet->block, kind, &rows));
            assert_memory_equal(rows.items, cells, BLOCK_MAX_ROWS * columns_row_size(kind));
            packet_free(packet);
            VEC_FREE(bytes);
            VEC_FREE(rows);
            VEC_FREE(spoilt);
        }
    }
    column_encoder_free(encoder);
}

TEST(any_times_read_back_from_their_code)
{
    static struct call_row calls[BLOCK_MAX_ROWS], coded[BLOCK_MAX_ROWS];
    byte_vec code = {0};
    for (size_t count = 0; count <= BLOCK_MAX_ROWS; count = count < 200 ? count + 1 : count * 2) {
        for (struct call_row *call = calls; call < calls + count; call++)
            *call = (struct call_row){
                .begin_ns = (int64_t)(next_random() >> next_random() % 64),
                .duration_ns = (int64_t)(next_random() >> next_random() % 64 >> 1) - 1,
                .wait_ns = (int64_t)(next_random() % 2 * next_random() % 9999) - 1,
                .polls = (int64_t)(next_random() % 3) - 1,
                .site = (int64_t)(next_random() % 3)};
        memcpy(coded, calls, sizeof calls);
        assert_true(times_extract(coded, count, &code));
        assert_true(!count || !coded[count - 1].begin_ns);
        assert_true(times_restore(coded, count, cursor_over(code.items, code.count)));
        assert_memory_equal(coded, calls, count * sizeof *calls);
    }
    VEC_FREE(code);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sorter_is_stable_in_memory_through_runs_and_through_runs_of_runs),
        cmocka_unit_test(bundles_give_endpoints_back_by_channel_and_order),
        cmocka_unit_test(rows_match_the_schema),
        cmocka_unit_test(any_rows_read_back_from_a_block_under_a_mebibyte),
        cmocka_unit_test(any_times_read_back_from_their_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
