/* The meaning of an Extrae-style XML tree. Its names are the option table's own. */
#include "xml/dialects.h"

#include "base/memory.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "config/values.h"
#include "xml/vocabulary.h"

#include <string.h>

enum { NAME_SIZE = 160 };

/* The settings, or one item of a list. */
struct scope {
    struct source *source;
    const struct option_table *table;
    void *item;
    size_t prefix_length;    /* of the list's name, within an item */
    long lines[MAX_OPTIONS]; /* where each option was given */
};

/* An element or an attribute, with its whole name in the option table's form. */
struct place {
    const struct node *node;
    char name[NAME_SIZE];
    const struct foreign_name *foreign;
};

static const char *local_name(const struct scope *scope, const char *name)
{
    name += scope->prefix_length;
    return name + (scope->item && *name == '/');
}

static struct spot spot_of(const struct place *place, char spelling[NAME_SIZE + 8])
{
    text_format(spelling, NAME_SIZE + 8, "%s%s", strchr("@", *place->name) ? "trace" : "",
                place->name);
    return (struct spot){place->node->line, spelling};
}
#define SPOT(place) spot_of(place, (char[NAME_SIZE + 8]){0})

static void name_place(struct place *place, const char *parent, const struct node *node)
{
    *place = (struct place){.node = node};
    text_format(place->name, sizeof place->name, "%s%s%.80s", parent,
                node->kind == NODE_ATTRIBUTE ? "@"
                : *parent                    ? "/"
                                             : "",
                node->name);
    for (char *at = place->name; *at; at++)
        *at = text_lower(*at);
    for (const struct foreign_name *foreign = foreign_names; foreign->name; foreign++)
        if (strcmp(foreign->name, place->name) == 0)
            place->foreign = foreign;
    if (place->foreign && place->foreign->kind == FOREIGN_ALIAS) {
        text_format(place->name, sizeof place->name, "%s", place->foreign->meaning);
        place->foreign = NULL;
    }
}

static bool holds_options(const struct scope *scope, const char *element)
{
    const char *name = local_name(scope, element);
    OPTION_EACH (option, *scope->table)
        if (option_is_within(option, name, strlen(name)))
            return true;
    return false;
}

static void offer_part(struct suggestion *suggestion, const char *known, const char *name,
                       size_t parent)
{
    if (strncmp(known, name, parent) == 0)
        suggestion_offer(suggestion, known + parent, strcspn(known + parent, "/@"));
}

static size_t parent_length(const char *name)
{
    size_t length = strlen(name);
    while (length > 0 && !strchr("/@", name[length - 1]))
        length--;
    return length;
}

static void warn_unknown(const struct scope *scope, const struct place *place)
{
    bool is_element = place->node->kind == NODE_GROUP;
    const char *open = is_element ? "<" : "\"", *close = is_element ? ">" : "\"";
    const char *local = local_name(scope, place->name);
    struct suggestion suggestion = {.misspelt = place->node->name};
    if (source_is_flooded(scope->source))
        return;
    if (!is_element)
        suggestion_offer(&suggestion, "enabled", strlen("enabled"));
    OPTION_EACH (option, *scope->table)
        offer_part(&suggestion, option->name, local, parent_length(local));
    for (const struct foreign_name *foreign = foreign_names; foreign->name; foreign++)
        offer_part(&suggestion, foreign->name, place->name, parent_length(place->name));
    source_warn(scope->source, place->node->line, "unknown %s %s%.80s%s%s",
                is_element ? "element" : "attribute", open, place->node->name, close,
                suggestion_phrase(&suggestion, open, close));
}

/* NULL after an error. */
static const char *expanded(const struct scope *scope, const struct place *place, byte_vec *storage)
{
    struct failure failure = {""};
    if (value_expand(place->node->value, storage, &failure))
        return bytes_as_text(storage);
    source_error(scope->source, place->node->line, "%s: %s", SPOT(place).spelling, failure.text);
    return NULL;
}

static void set_value(struct scope *scope, const struct option_entry *option, struct spot spot,
                      const char *value)
{
    long *line = &scope->lines[option - scope->table->entries];
    if (*line)
        source_warn(scope->source, spot.line, "%s replaces the one on line %ld", spot.spelling,
                    *line);
    *line = spot.line;
    if (scope->item)
        source_set_field(scope->source, spot, option, scope->item, value);
    else
        source_set(scope->source, spot, option->name, value);
}

static void set_option(struct scope *scope, const struct option_entry *option,
                       const struct place *place)
{
    byte_vec storage = {0};
    const char *value = expanded(scope, place, &storage);
    if (value)
        set_value(scope, option, SPOT(place), value);
    VEC_FREE(storage);
}

static bool is_switch(const struct node *node)
{
    return node->kind == NODE_ATTRIBUTE && text_same_word(node->name, "enabled");
}

/* As in Extrae, an element is off unless it says otherwise; only <mpi> is the other way round. */
static bool read_enabled(const struct scope *scope, const struct place *element)
{
    bool enabled = strcmp(element->name, "mpi") == 0;
    NODE_EACH (child, element->node) {
        if (!is_switch(child))
            continue;
        struct place place;
        struct failure failure = {""};
        byte_vec storage = {0};
        name_place(&place, element->name, child);
        const char *value = expanded(scope, &place, &storage);
        if (value && !value_parse_switch(value, &enabled, &failure))
            source_error(scope->source, child->line, "%s: %s", SPOT(&place).spelling, failure.text);
        VEC_FREE(storage);
        return enabled;
    }
    if (!enabled)
        source_warn(scope->source, element->node->line, "<%s> has no enabled=\"yes\", so it is off",
                    element->node->name);
    return enabled;
}

static void apply_attribute(struct scope *scope, const struct place *place, bool applies)
{
    const struct option_entry *option = option_find(scope->table, local_name(scope, place->name));
    bool is_on = true;
    value_parse_switch(place->node->value, &is_on, &(struct failure){""});
    if (option && applies)
        set_option(scope, option, place);
    else if (!option && !place->foreign)
        warn_unknown(scope, place);
    else if (applies && place->foreign->kind == FOREIGN_NOT_APPLIED && is_on)
        source_skip(scope->source, SPOT(place));
}

static void apply_element(struct scope *scope, const struct place *element, bool applies);

/* Inside an element that is off, only the names are checked. */
static void apply_contents(struct scope *scope, const struct place *element, bool applies)
{
    const struct option_entry *text = option_find(scope->table, local_name(scope, element->name));
    if (applies && !*element->node->value && strcmp(element->name, "trace-control/file") == 0)
        source_warn(scope->source, element->node->line, "<%s> names no file, so it has no effect",
                    element->node->name);
    if (applies && text)
        set_option(scope, text, element);
    else if (applies && *element->node->value)
        source_warn(scope->source, element->node->line,
                    "<%s> takes no text, so \"%.40s\" is not applied", element->node->name,
                    element->node->value);
    NODE_EACH (child, element->node) {
        struct place place;
        name_place(&place, element->name, child);
        if (child->kind == NODE_GROUP)
            apply_element(scope, &place, applies);
        else if (!is_switch(child))
            apply_attribute(scope, &place, applies);
    }
}

static void apply_item(struct scope *outer, const struct option_entry *list,
                       const struct place *element, bool applies, bool enabled)
{
    struct scope *scope = memory_zeroed(1, sizeof *scope);
    void *item = memory_zeroed(1, list->items->struct_size);
    if (scope && item) {
        *scope = (struct scope){outer->source, list->items, item, strlen(list->name), {0}};
        options_set_defaults(list->items, item);
        apply_contents(scope, element, enabled);
        if (applies)
            source_add_item(outer->source, SPOT(element), list->name, enabled ? item : NULL);
    }
    free(scope);
    free(item);
}

/* Off is the default, for an element that has no switch of its own. */
static void switch_element(struct scope *scope, const struct place *element, bool enabled)
{
    char name[NAME_SIZE + 8];
    text_format(name, sizeof name, "%s@enabled", local_name(scope, element->name));
    const struct option_entry *own = option_find(scope->table, name);
    if (own)
        set_value(scope, own, SPOT(element), enabled ? "yes" : "no");
    if (own || enabled || scope->item)
        return;
    OPTION_EACH (option, option_table) {
        if (!option_is_within(option, element->name, strlen(element->name)) ||
            scope->lines[option - option_table.entries])
            continue;
        source_reset(scope->source, SPOT(element), option);
    }
}

static void apply_element(struct scope *scope, const struct place *element, bool applies)
{
    if (!element->foreign && !holds_options(scope, element->name)) {
        warn_unknown(scope, element);
        return;
    }
    bool enabled = applies && read_enabled(scope, element);
    const struct option_entry *option = option_find(scope->table, local_name(scope, element->name));
    if (element->foreign) {
        if (enabled && element->foreign->kind == FOREIGN_NOT_APPLIED)
            source_skip(scope->source, SPOT(element));
    } else if (option && option->type == OPTION_LIST) {
        apply_item(scope, option, element, applies, enabled);
    } else {
        if (applies)
            switch_element(scope, element, enabled);
        /* A merge that is left to sysprof-merge still follows this element's attributes. */
        apply_contents(scope, element, enabled || (applies && strcmp(element->name, "merge") == 0));
    }
}

void extrae_apply(struct source *source, const struct node *root)
{
    if (text_same_word(root->name, "trace"))
        apply_element(&(struct scope){.source = source, .table = &option_table},
                      &(struct place){.node = root}, true);
    else
        source_error(source, root->line, "the outermost element is <%.80s>, not <trace>",
                     root->name);
}
