#include "unit.h"

#include "merger/clock_fit.h"
#include "merger/sorter.h"
#include "proto/columns.h"

#include <string.h>

TEST(the_sorter_orders_more_than_fits_in_memory)
{
    struct failure failure = {""};
    struct sorter sorter = sorter_start((struct sorter_setup){24, 2, 4096, ".", &failure});
    uint64_t sum = 0, previous[3] = {0};
    for (int i = 0; i < 20000; i++) {
        uint64_t record[3] = {next_random() % 50, next_random(), next_random()};
        sum += hash_add(record[1], record[2]);
        sorter_add(&sorter, record);
    }
    sorter_sort(&sorter);
    assert_true(sorter.runs.count > 100);
    for (const uint64_t *record; (record = sorter_first(&sorter)); sorter_drop(&sorter)) {
        assert_true(record[0] > previous[0] ||
                    (record[0] == previous[0] && record[1] > previous[1]));
        memcpy(previous, record, sizeof previous);
        sum -= hash_add(record[1], record[2]);
    }
    assert_int_equal(sum, 0);
    assert_false(failed(&failure));
    sorter_free(&sorter);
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
}

TEST(any_rows_read_back_from_a_block_under_a_mebibyte)
{
    static int64_t cells[BLOCK_MAX_ROWS * sizeof(struct call_row) / sizeof(int64_t)];
    for (enum block_kind kind = BLOCK_CALLS; kind <= BLOCK_INDEX; kind++) {
        for (int variety = 0; variety < 3; variety++) {
            for (size_t i = 0; i < sizeof cells / sizeof *cells; i++)
                cells[i] =
                    (int64_t)(variety == 2 ? next_random() : next_random() % (variety + 1) - 1);
            byte_vec bytes = {0}, rows = {0};
            assert_true(columns_put(&bytes, (Sysprof__Block)SYSPROF__BLOCK__INIT, kind, cells,
                                    BLOCK_MAX_ROWS));
            assert_true(bytes.count < 1 << 20);
            struct cursor in = cursor_over(bytes.items, bytes.count);
            Sysprof__Packet *packet = packet_take(&in);
            assert_true(columns_take(packet->block, kind, &rows));
            assert_memory_equal(rows.items, cells, BLOCK_MAX_ROWS * columns_row_size(kind));
            packet_free(packet);
            VEC_FREE(bytes);
            VEC_FREE(rows);
        }
    }
}

/* What a clock that is 1,000 s ahead and gains 100 ppm shows. */
static uint64_t skewed(uint64_t ns)
{
    return ns + 1000 * NS_PER_S + ns / 10000;
}

TEST(two_probes_recover_offset_and_drift)
{
    const uint64_t start = 5 * NS_PER_S, end = 3605 * NS_PER_S;
    struct clock_evidence ranks[3] = {
        {.present = true, .first_ticks = start},
        {.present = true,
         .node = 1,
         .first_ticks = skewed(start),
         .probe_count = 2,
         .probes = {{0, skewed(start), start, 800}, {0, skewed(end), end, 600}}},
        {.present = true, .node = 1, .first_ticks = skewed(start)},
    };
    struct rank_clock clocks[3];
    clock_fit_job(ranks, 3, 2, SYNC_NODE, clocks);
    for (uint64_t ns = start; ns <= end; ns += 600 * NS_PER_S)
        for (int rank = 1; rank < 3; rank++)
            assert_in_range(rank_clock_apply(&clocks[rank], skewed(ns)) + 2, ns - start,
                            ns - start + 4);
    assert_int_equal(clocks[2].error_ns, 400);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sorter_orders_more_than_fits_in_memory),
        cmocka_unit_test(rows_match_the_schema),
        cmocka_unit_test(any_rows_read_back_from_a_block_under_a_mebibyte),
        cmocka_unit_test(two_probes_recover_offset_and_drift),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
