/* An Nsight Compute section: the metrics that it names, wherever they stand, and its timelines. */
#include "xml/dialects.h"

#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "config/tidy.h"
#include "config/values.h"

#include <string.h>
#include <unistd.h>

enum { MAX_ANCESTORS = 4, MAX_METRICS = 1025 };

/* Compute capabilities, as in 86. 0 is open. */
struct architectures {
    int64_t least, greatest;
};

struct state {
    VEC(struct gpu_metric) metrics;
    struct spot first_metric;
    int ancestors;
};

/* Every name that a section's body may have. Most only lay out tables, which are not drawn here. */
static const char body_names[] =
    "Metrics|Name|Label|Groups|CtrDomains|Filter|Items|Timeline|MetricGroups|MetricRows|Expanded|"
    "DisplayName|Description|Rows|Columns|Order|ShowInstances|Table|BarChart|HistogramChart|"
    "LineChart|"
    "MemorySharedTable|MemoryFirstLevelCacheTable|MemoryL2CacheTable|MemoryDeviceMemoryTable|"
    "MemoryChart|"
    "RooflineChart|SourceHotspots|SuffixTable|HorizontalContainer|GfxMetricsWidget|Options|HWUnit|"
    "Unit|"
    "Multiplier|CategoryAxis|ValueAxis|Range|Min|Max|TickCount|Size|Precision|SortKey|"
    "SortDirection|"
    "Identifier|Scale|RowType|MetricsValuesMin|MetricsValuesMax|Color|Expression|RangeMin|RangeMax";

static int64_t read_architecture(struct walk *walk, const struct node *node)
{
    static const struct {
        const char *chip;
        int64_t capability;
    } chips[] = {{"GV100", 70}, {"GV11B", 72}, {"TU10X", 75}, {"TU11X", 75}, {"GA100", 80},
                 {"GA10X", 86}, {"GA10B", 87}, {"AD10X", 89}, {"GH100", 90}, {"GB100", 100}};
    const char *value = walk_value(walk, node);
    int64_t capability = 0;
    for (size_t i = 0; value && i < COUNT_OF(chips); i++)
        if (text_same_word(value, chips[i].chip))
            return chips[i].capability;
    if (value && (!text_same_letters(value, "CC_", 3) ||
                  !value_parse_number(value + 3, false, &capability, &(struct failure){""})))
        source_error(walk->source, node->line,
                     "%s: \"%.80s\" is not an architecture, such as CC_86", node->name, value);
    return capability;
}

/* The span of its items, which are alternatives. */
static struct architectures read_filter(struct walk *walk, const struct node *filter)
{
    struct architectures span = {0};
    bool has_items = false;
    NODE_EACH (child, filter) {
        if (text_same_word(child->name, "MinArch")) {
            span.least = read_architecture(walk, child);
        } else if (text_same_word(child->name, "MaxArch")) {
            span.greatest = read_architecture(walk, child);
        } else if (text_same_word(child->name, "Items")) {
            struct architectures item = read_filter(walk, child);
            span.least = has_items ? MIN(span.least, item.least) : item.least;
            span.greatest = has_items && (!span.greatest || !item.greatest)
                                ? 0
                                : MAX(span.greatest, item.greatest);
            has_items = true;
        } else if (!rule_names_include(
                       "VGpu|Mig|Mps|Platform|CollectionFilter|CollectionScopes|Apis|ProfileTypes",
                       child->name)) {
            walk_unknown(walk, child, "MinArch|MaxArch|Items|VGpu");
        }
    }
    return span;
}

static struct architectures narrow(struct walk *walk, const struct node *node,
                                   struct architectures outer)
{
    const struct node *filter = node_child(node, "Filter");
    struct architectures own = filter ? read_filter(walk, filter) : outer;
    bool both_end = own.greatest && outer.greatest;
    return (struct architectures){MAX(own.least, outer.least),
                                  both_end ? MIN(own.greatest, outer.greatest)
                                           : MAX(own.greatest, outer.greatest)};
}

static const char *joined_values(const struct node *node, const char *name)
{
    byte_vec joined = {0}, tidy = {0};
    NODE_EACH (child, node)
        if (text_same_word(child->name, name))
            bytes_printf(&joined, "%s,", child->value);
    tidy_names(bytes_as_text(&joined), &tidy, NULL);
    const char *text = intern_text(bytes_as_text(&tidy));
    VEC_FREE(joined);
    VEC_FREE(tidy);
    return text ? text : "";
}

/* Returns its name, or NULL if it is not one that can be sampled. */
static const char *add_metric(struct walk *walk, const struct node *node, struct architectures span)
{
    static const char prefix[] = "pmsampling:";
    struct state *state = walk->state;
    struct node name = *node_child(node, "Name");
    name.value += text_same_letters(name.value, prefix, strlen(prefix)) ? strlen(prefix) : 0;
    if (strpbrk(name.value, ":,; \t\n") || !*name.value) {
        source_skip(walk->source,
                    (struct spot){name.line, *name.value ? name.value : "a metric without a name"});
        return NULL;
    }
    VEC_EACH (known, state->metrics) {
        if (strcmp(known->name, name.value) != 0)
            continue;
        known->min_arch = MIN(known->min_arch, span.least);
        known->max_arch =
            known->max_arch && span.greatest ? MAX(known->max_arch, span.greatest) : 0;
        return known->name;
    }
    struct gpu_metric metric = {
        "",         "",           joined_values(node, "Groups"), joined_values(node, "CtrDomains"),
        span.least, span.greatest};
    walk_set_field(walk, &name, "gpu/metric", "", &metric);
    if (node_child(node, "Label"))
        walk_set_field(walk, node_child(node, "Label"), "gpu/metric", "@label", &metric);
    if (!state->metrics.count)
        state->first_metric = (struct spot){name.line, "Metrics"};
    if (state->metrics.count < MAX_METRICS)
        VEC_PUSH(state->metrics, metric);
    return metric.name;
}

static void add_chart(struct walk *walk, const struct node *node, byte_vec *rows)
{
    struct gpu_chart chart;
    options_set_defaults(option_find(&option_table, "gpu/chart")->items, &chart);
    rows->count -= rows->count && VEC_LAST(*rows) == ';';
    walk_set_field(
        walk, &(struct node){.value = bytes_as_text(rows), .line = node->line, .kind = NODE_VALUE},
        "gpu/chart", "", &chart);
    if (node_child(node, "Label"))
        walk_set_field(walk, node_child(node, "Label"), "gpu/chart", "@label", &chart);
    if (node_child(node, "Expanded"))
        walk_set_field(walk, node_child(node, "Expanded"), "gpu/chart", "@expanded", &chart);
    if (rows->count)
        source_add_item(walk->source, (struct spot){node->line, "MetricGroups"}, "gpu/chart",
                        &chart);
}

/* `rows` is the chart that the node lies in, or NULL. */
static void read_item(struct walk *walk, const struct node *node, struct architectures span,
                      byte_vec *rows)
{
    byte_vec own_rows = {0};
    bool is_chart = text_same_word(node->name, "MetricGroups");
    span = narrow(walk, node, span);
    rows = is_chart ? &own_rows : rows;
    const char *metric = text_same_word(node->name, "Metrics") && node_child(node, "Name")
                             ? add_metric(walk, node, span)
                             : NULL;
    if (metric && rows)
        bytes_printf(rows, "%s%s", rows->count && VEC_LAST(*rows) != ';' ? "," : "", metric);
    NODE_EACH (child, node) {
        if (!rule_names_include(body_names, child->name))
            walk_unknown(walk, child, body_names);
        else if (text_same_word(child->name, "Options"))
            source_skip(walk->source, (struct spot){child->line, child->name});
        else if (child->kind == NODE_GROUP && !text_same_word(child->name, "Filter"))
            read_item(walk, child, span, rows);
    }
    if (rows && rows->count && VEC_LAST(*rows) != ';' && text_same_word(node->name, "MetricRows"))
        bytes_append(rows, ";");
    if (is_chart)
        add_chart(walk, node, rows);
    VEC_FREE(own_rows);
}

static void read_part(struct walk *walk, const struct node *node)
{
    if (walk_is_group(walk, node))
        read_item(walk, node, narrow(walk, walk->root, (struct architectures){0}), NULL);
}

static void read_ancestor(struct walk *walk, const struct node *node)
{
    struct state *state = walk->state;
    struct source *source = walk->source;
    const char *name = walk_value(walk, node), *own_path = source->name;
    char path[PATH_MAX];
    if (!name)
        return;
    text_format(path, sizeof path, "%.*s%s%s", (int)(text_basename(own_path) - own_path), own_path,
                name, strstr(name, ".section") ? "" : ".section");
    if (strchr(name, '/') || access(path, F_OK) != 0 || state->ancestors++ >= MAX_ANCESTORS) {
        source_warn(source, node->line, "Extends: %.80s is not applied, since %s", name,
                    state->ancestors > MAX_ANCESTORS ? "the chain is too long"
                                                     : "no such section lies beside this one");
        return;
    }
    struct tree tree = {.source = source, .root = {.name = "", .value = ""}};
    struct walk inner = {
        .dialect = walk->dialect, .source = source, .state = state, .root = &tree.root};
    source->name = intern_text(path) ? intern_text(path) : own_path;
    if (tree_read_file(&tree, path))
        walk_children(&inner, &tree.root);
    source->name = own_path;
    tree_free(&tree);
}

static void finish(struct walk *walk)
{
    struct state *state = walk->state;
    if (state->metrics.count)
        source_set(walk->source, state->first_metric, "gpu@enabled", "yes");
    else
        source_warn(walk->source, 1, "this section names no metric");
    VEC_EACH (metric, state->metrics)
        source_add_item(walk->source, state->first_metric, "gpu/metric", metric);
    VEC_FREE(state->metrics);
}

static const struct rule rules[] = {
    RULE("Identifier|DisplayName|Description|Order|Sets|Group|Filter", HARMLESS),
    OWN("Extends", read_ancestor),
    OWN("Header|Body|Metrics", read_part, .repeats = true),
    RULE("SourceMetrics|MetricDefinitions|Rules", SKIPPED),
    {0},
};

const struct dialect section_dialect = {
    .rules = rules, .state_size = sizeof(struct state), .finish = finish};
