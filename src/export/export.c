#include "export/export.h"

#include "base/clock.h"
#include "base/memory.h"

bool export_goes_on(struct export *export, const char *activity, uint64_t done, uint64_t total)
{
    if (export->deadline_ns && clock_ns(CLOCK_MONOTONIC) >= export->deadline_ns)
        fail(&export->failure, "the time for merging has run out");
    if (memory_ran_out())
        fail(&export->failure, "out of memory");
    progress_show(&export->progress, activity, done, total);
    return !failed(&export->failure);
}

struct map export_selected_nodes(const struct export *export)
{
    struct map nodes = {0};
    for (uint32_t rank = 0; rank < export->set->ranks.count; rank++)
        if (export->set->ranks.items[rank]->has_node &&
            selection_has_rank(&export->selection, rank))
            map_put(&nodes, export->set->ranks.items[rank]->node, 1);
    return nodes;
}
