#include "xml/rules.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "config/values.h"

#include <inttypes.h>
#include <string.h>

/* What a rule's path has below `parent`, or NULL. */
static const char *below(const char *path, const char *parent)
{
    size_t length = strlen(parent);
    if (!length)
        return path;
    return text_same_letters(path, parent, length) && path[length] == '.' ? path + length + 1
                                                                          : NULL;
}

/* Where `name` is in "x|y|z", or at the start of "x.y"; or NULL. */
static const char *find_name(const char *names, const char *name)
{
    size_t wanted = strlen(name);
    for (size_t length;; names += length + 1) {
        length = strcspn(names, "|.");
        if (length == wanted && text_same_letters(names, name, length))
            return names;
        if (names[length] != '|')
            return NULL;
    }
}

bool rule_names_include(const char *names, const char *name)
{
    return find_name(names, name) != NULL;
}

/* A group that only holds rules has none of its own, and gets a plain one. */
static const struct rule *find_rule(const struct dialect *dialect, const char *parent,
                                    const char *name)
{
    static const struct rule group = {.path = "", .kind = RULE_BLOCK};
    const struct rule *found = NULL;
    for (const struct rule *rule = dialect->rules; rule->path; rule++) {
        const char *rest = below(rule->path, parent), *match = rest ? find_name(rest, name) : NULL;
        if (match && match[strlen(name)] != '.')
            return rule;
        found = match ? &group : found;
    }
    return found;
}

static void offer_names(struct suggestion *suggestion, const char *names)
{
    for (size_t length; names; names = names[length] == '|' ? names + length + 1 : NULL)
        suggestion_offer(suggestion, names, length = strcspn(names, "|."));
}

static void offer_rules(struct suggestion *suggestion, const struct dialect *dialect,
                        const char *parent)
{
    for (const struct rule *rule = dialect->rules; rule->path; rule++)
        offer_names(suggestion, below(rule->path, parent));
}

size_t dialect_likeness(const struct dialect *dialect, const struct node *root)
{
    enum { FIELDS_TO_JUDGE_BY = 200 };
    size_t score = 0, count = 0;
    for (const struct node *child = root->children; child && count++ < FIELDS_TO_JUDGE_BY;
         child = child->next) {
        struct suggestion suggestion = {.misspelt = child->name};
        offer_rules(&suggestion, dialect, "");
        score += suggestion.distance == 1 ? 3 : suggestion.distance > 0;
    }
    return score;
}

void walk_unknown(struct walk *walk, const struct node *node, const char *known_names)
{
    struct suggestion suggestion = {.misspelt = node->name};
    if (known_names)
        offer_names(&suggestion, known_names);
    else if (!source_is_flooded(walk->source))
        offer_rules(&suggestion, walk->dialect, walk->path);
    source_warn(walk->source, node->line, "unknown %s \"%.80s\"%s%s%s",
                walk->dialect->is_json ? "key" : "field", node->name, *walk->path ? " in " : "",
                walk->path, suggestion_phrase(&suggestion, "\"", "\""));
}

const char *walk_value(struct walk *walk, const struct node *node)
{
    if (node->kind == NODE_GROUP)
        source_error(walk->source, node->line, "%s: it takes a value, not a block in braces",
                     walk->path);
    return node->kind == NODE_VALUE ? node->value : NULL;
}

bool walk_is_group(struct walk *walk, const struct node *node)
{
    if (node->kind == NODE_VALUE)
        source_error(walk->source, node->line, "%s: it takes a block in braces, not \"%.80s\"",
                     walk->path, node->value);
    return node->kind == NODE_GROUP;
}

static bool complain(struct walk *walk, const struct node *node, const struct failure *failure)
{
    source_error(walk->source, node->line, "%s: %s", walk->path, failure->text);
    return false;
}

bool walk_switch(struct walk *walk, const struct node *node)
{
    struct failure failure = {""};
    const char *value = walk_value(walk, node);
    bool is_on = false;
    return value &&
           (value_parse_switch(value, &is_on, &failure) ? is_on : complain(walk, node, &failure));
}

bool walk_number(struct walk *walk, const struct node *node, int64_t *number)
{
    struct failure failure = {""};
    const char *value = walk_value(walk, node);
    return value &&
           (value_parse_number(value, false, number, &failure) || complain(walk, node, &failure));
}

void walk_set(struct walk *walk, const struct node *node, const char *option, const char *value)
{
    source_set(walk->source, walk_spot(walk, node), option, value);
}

void walk_set_number(struct walk *walk, const struct node *node, const char *option, int64_t number,
                     const char *unit)
{
    char value[48];
    text_format(value, sizeof value, "%" PRId64 "%s", number, unit);
    walk_set(walk, node, option, value);
}

static void walk_set_hertz(struct walk *walk, const struct node *node, const char *option)
{
    const struct option_entry *entry = option_find(&option_table, option);
    const char *rest = walk_value(walk, node);
    long double hertz = 0;
    if (!rest)
        return;
    if (!value_take_decimal(&rest, &hertz) ||
        (*rest && !text_same_word(rest + strspn(rest, " "), "hz"))) {
        source_error(walk->source, node->line, "%s: \"%.80s\" is not a rate, such as 100",
                     walk->path, node->value);
        return;
    }
    if (hertz == 0) /* not given */
        return;
    int64_t period_ns = (int64_t)MIN(NS_PER_S / hertz + 0.5, 0x1p59);
    if (period_ns < entry->minimum)
        source_warn(walk->source, node->line,
                    "%s: %.80s is lowered to %" PRId64 ", the highest rate here", walk->path,
                    node->value, NS_PER_S / entry->minimum);
    walk_set_number(walk, node, option, MAX(period_ns, entry->minimum), "ns");
}

void walk_set_field(struct walk *walk, const struct node *node, const char *list, const char *field,
                    void *item)
{
    const char *value = walk_value(walk, node);
    if (value)
        source_set_field(walk->source, walk_spot(walk, node),
                         option_find(option_find(&option_table, list)->items, field), item, value);
}

static bool is_nothing(const char *value)
{
    long double number = 1;
    bool is_on = true;
    value_parse_switch(value, &is_on, &(struct failure){""});
    return !*value || !is_on || (value_take_decimal(&value, &number) && !*value && number == 0);
}

static void set_with_unit(struct walk *walk, const struct node *node, const struct rule *rule)
{
    char text[128];
    long double number;
    const char *value = walk_value(walk, node), *rest = value;
    if (!value || (rule->kind == RULE_UNLESS_ZERO && (!*value || strcmp(value, "0") == 0)))
        return;
    bool is_bare = rule->detail && value_take_decimal(&rest, &number) && !*rest &&
                   text_format(text, sizeof text, "%s%s", value, rule->detail);
    walk_set(walk, node, rule->option, is_bare ? text : value);
}

/* Whether it asks for anything. */
static bool is_in_effect(const struct walk *walk, const struct node *node, const char *harmless)
{
    if (node->kind != NODE_GROUP)
        return node->kind == NODE_VALUE && !is_nothing(node->value) &&
               !(harmless && text_same_word(node->value, harmless));
    const struct node *enabled = node_child(node, "enabled");
    if (enabled || !walk->dialect->is_json)
        return !enabled || is_in_effect(walk, enabled, NULL);
    NODE_EACH (child, node)
        if (!text_same_word(child->name, "description") && is_in_effect(walk, child, harmless))
            return true;
    return false;
}

static void walk_node(struct walk *walk, const struct node *node, const struct node *earlier[]);

static void apply_set(struct walk *walk, const struct node *node)
{
    byte_vec name = {0};
    const char *names = node->kind == NODE_VALUE ? node->value : "";
    while (value_take_part(&names, ",;" TEXT_SPACES, &name))
        walk_node(walk,
                  &(struct node){bytes_as_text(&name), "true", node->line, .kind = NODE_VALUE},
                  NULL);
    VEC_FREE(name);
}

static void apply_block(struct walk *walk, const struct node *node, const struct rule *rule)
{
    bool takes_switch = walk->dialect->is_json && find_rule(walk->dialect, walk->path, "enabled");
    const struct node *value = node->kind == NODE_GROUP ? node_child(node, "value") : NULL;
    if (rule->kind == RULE_SET && rule->option)
        source_add_name(walk->source, walk_spot(walk, node), rule->option, "");
    if (rule->kind == RULE_SET && (value || node->kind != NODE_GROUP)) {
        for (const struct node *list = value ? node->children : node; list;
             list = value ? list->next : NULL)
            if (!value || text_same_word(list->name, "value"))
                apply_set(walk, list);
    } else if (node->kind == NODE_VALUE && takes_switch) {
        walk_node(walk, &(struct node){"enabled", node->value, node->line, .kind = NODE_VALUE},
                  NULL);
    } else if (walk_is_group(walk, node)) {
        if (rule->kind == RULE_BLOCK && rule->option)
            walk_set(walk, node, rule->option, "yes");
        walk_children(walk, node);
    }
}

static void apply_setting(struct walk *walk, const struct node *node, const struct rule *rule)
{
    const char *value;
    walk->rule = rule;
    if (rule->kind == RULE_OWN)
        rule->apply(walk, node);
    else if (rule->kind == RULE_HERTZ)
        walk_set_hertz(walk, node, rule->option);
    else if (rule->kind == RULE_NAMES)
        source_add_name(walk->source, walk_spot(walk, node), rule->option,
                        (value = walk_value(walk, node)) ? value : "");
    else if (rule->kind == RULE_MEMBER)
        source_add_name(walk->source, walk_spot(walk, node), rule->option,
                        walk_switch(walk, node) ? rule->detail : "");
    else
        set_with_unit(walk, node, rule);
}

/* {"enabled": false, "value": v} leaves the setting alone. */
static void apply_wrapped(struct walk *walk, const struct node *node, const struct rule *rule)
{
    const struct node *enabled = node_child(node, "enabled");
    bool has_value = node_child(node, "value"),
         applies = !has_value || !enabled || walk_switch(walk, enabled);
    NODE_EACH (child, node) {
        if (!find_name("value|enabled|description", child->name))
            walk_unknown(walk, child, "value|enabled");
        else if (applies && (has_value ? text_same_word(child->name, "value") : child == enabled))
            apply_setting(walk, child, rule);
    }
}

static void apply_rule(struct walk *walk, const struct node *node, const struct rule *rule)
{
    if (rule->kind == RULE_BLOCK || rule->kind == RULE_SET)
        apply_block(walk, node, rule);
    else if (rule->kind == RULE_SKIPPED && is_in_effect(walk, node, rule->detail))
        source_skip(walk->source, walk_spot(walk, node));
    else if (rule->kind == RULE_SKIPPED || rule->kind == RULE_HARMLESS)
        return;
    else if (walk->dialect->is_json && node->kind == NODE_GROUP)
        apply_wrapped(walk, node, rule);
    else
        apply_setting(walk, node, rule);
}

/* `earlier` has, for each rule, the sibling that last met it. */
static void walk_node(struct walk *walk, const struct node *node, const struct node *earlier[])
{
    const struct rule *rule = find_rule(walk->dialect, walk->path, node->name);
    if (!rule) {
        /* Presets describe each of their parts. */
        if (!walk->dialect->is_json || !text_same_word(node->name, "description"))
            walk_unknown(walk, node, NULL);
        return;
    }
    size_t length = strlen(walk->path);
    text_format(walk->path + length, sizeof walk->path - length, "%s%s", length ? "." : "",
                node->name);
    bool is_single = rule->kind <= RULE_HERTZ || (rule->kind == RULE_OWN && !rule->repeats);
    const struct node **previous =
        earlier && is_single ? &earlier[rule - walk->dialect->rules] : NULL;
    if (previous && *previous && text_same_word((*previous)->name, node->name))
        source_warn(walk->source, node->line, "%s replaces the one on line %ld", walk->path,
                    (*previous)->line);
    if (previous)
        *previous = node;
    apply_rule(walk, node, rule);
    walk->path[length] = '\0';
}

void walk_children(struct walk *walk, const struct node *node)
{
    size_t count = 0;
    while (walk->dialect->rules[count].path)
        count++;
    const struct node **earlier = memory_zeroed(count, sizeof(void *));
    NODE_EACH (child, node)
        walk_node(walk, child, earlier);
    free(earlier);
}

void dialect_apply(const struct dialect *dialect, struct source *source, const struct node *root)
{
    struct walk walk = {.dialect = dialect,
                        .source = source,
                        .root = root,
                        .state = memory_zeroed(1, dialect->state_size)};
    if (!walk.state) {
        source_error(source, 0, "out of memory");
        return;
    }
    walk_children(&walk, root);
    if (dialect->finish)
        dialect->finish(&walk);
    free(walk.state);
}
