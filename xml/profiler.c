/* The full-system profiler's text proto. */
#include "xml/dialects.h"

#include "base/text.h"

#include <string.h>

static void set_directory(struct walk *walk, const struct node *node)
{
    const char *value = walk_value(walk, node);
    if (value)
        walk_set(walk, node, "storage/trace-directory", *value ? value : ".");
}

static void set_file(struct walk *walk, const struct node *node)
{
    const char *value = walk_value(walk, node);
    if (!value || !*value)
        return;
    const char *name = text_basename(value);
    if (*name && name > value + (text_starts_with(value, "./") ? 2 : 0))
        source_warn(walk->source, node->line,
                    "%s: a trace is one directory, so \"%.80s\" becomes \"%.80s\" there",
                    walk->path, value, name);
    walk_set(walk, node, walk->rule->option, name);
}

static void add_metric(struct walk *walk, const struct node *node)
{
    struct gpu_metric metric;
    options_set_defaults(option_find(&option_table, "gpu/metric")->items, &metric);
    walk_set_field(walk, node, "gpu/metric", "", &metric);
    source_add_item(walk->source, walk_spot(walk, node), "gpu/metric",
                    *metric.name ? &metric : NULL);
}

static void add_device(struct walk *walk, const struct node *node)
{
    int64_t index;
    if (walk_number(walk, node, &index))
        source_add_name(walk->source, walk_spot(walk, node), "gpu@devices", node->value);
}

static void add_process(struct walk *walk, const struct node *node)
{
    const char *list = walk->rule->option;
    struct watched_process process;
    options_set_defaults(option_find(&option_table, list)->items, &process);
    if (!walk_is_group(walk, node))
        return;
    NODE_EACH (child, node) {
        if (text_same_word(child->name, "pid"))
            walk_set_field(walk, child, list, "@pid", &process);
        else if (text_same_word(child->name, "alias"))
            walk_set_field(walk, child, list, "@alias", &process);
        else
            walk_unknown(walk, child, "pid|alias");
    }
    source_add_item(walk->source, walk_spot(walk, node), list, &process);
}

/* Without a list of devices, this dialect means the first. */
static void apply_gpu(struct walk *walk, const struct node *node)
{
    if (!walk_is_group(walk, node))
        return;
    walk_set(walk, node, "gpu@enabled", "yes");
    walk_set(walk, node, "gpu@devices", "0");
    walk_children(walk, node);
}

static const struct rule rules[] = {
    OWN("output_dir", set_directory),

    OWN("gpu", apply_gpu, .repeats = true),
    RULE("gpu.enabled", VALUE, "gpu@enabled"),
    OWN("gpu.device_indices", add_device, .repeats = true),
    RULE("gpu.sampling_frequency_hz", HERTZ, "gpu@period"),
    RULE("gpu.hw_buffer_size", UNLESS_ZERO, "gpu@hardware-buffer"),
    RULE("gpu.max_samples", UNLESS_ZERO, "gpu@max-samples"),
    OWN("gpu.metrics", add_metric, .repeats = true),
    RULE("gpu.flush_interval_ms", VALUE, "gpu@flush-period", "ms"),
    OWN("gpu.output_file", set_file, .option = "gpu@output-file"),

    RULE("system", BLOCK, "system@enabled"),
    RULE("system.enabled", VALUE, "system@enabled"),
    RULE("system.sampling_frequency_hz", HERTZ, "system@period"),
    OWN("system.processes", add_process, .option = "system/process", .repeats = true),
    RULE("system.flush_interval_ms", VALUE, "system@flush-period", "ms"),
    OWN("system.output_file", set_file, .option = "system@output-file"),

    RULE("disk", BLOCK, "disk@enabled"),
    RULE("disk.enabled", VALUE, "disk@enabled"),
    RULE("disk.sampling_frequency_hz", HERTZ, "disk@period"),
    RULE("disk.devices", NAMES, "disk@devices"),
    OWN("disk.processes", add_process, .option = "disk/process", .repeats = true),
    RULE("disk.flush_interval_ms", VALUE, "disk@flush-period", "ms"),
    OWN("disk.output_file", set_file, .option = "disk@output-file"),

    RULE("events", BLOCK, "mpi@enabled"),
    RULE("events.enabled", VALUE, "mpi@enabled"),
    RULE("events.flush_interval_ms", VALUE, "buffer/flush-period", "ms"),
    OWN("events.output_file", set_file, .option = "storage/output-file"),
    {0},
};

const struct dialect profiler_dialect = {.rules = rules};
