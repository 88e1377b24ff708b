#include "xml/extrae.h"

#include "base/macros.h"
#include "base/text.h"
#include "config/values.h"
#include "xml/vocabulary.h"

#include <string.h>

enum { NAME_SIZE = 256 };

/* An element or an attribute, with its name in the option table's form. */
struct item {
    const xmlNode *element;
    char name[NAME_SIZE];
    const char *spelling;
    char value[SETTING_TEXT_SIZE];
    bool too_long;
};

static long line_of(const struct extrae_file *file, const xmlNode *element)
{
    return xmlGetLineNo((xmlNode *)element) + file->skipped_lines;
}

/* Entity references are left out, so no file or URL is ever loaded through one. */
static void read_value(struct item *item, const xmlNode *children)
{
    static const char space[] = " \t\r\n";
    size_t length = 0;
    for (const xmlNode *node = children; node; node = node->next) {
        if ((node->type != XML_TEXT_NODE && node->type != XML_CDATA_SECTION_NODE) || !node->content)
            continue;
        const char *text = (const char *)node->content;
        if (!text_format(item->value + length, sizeof item->value - length, "%s",
                         length ? text : text + strspn(text, space)))
            item->too_long = true;
        length = strlen(item->value);
    }
    while (length > 0 && strchr(space, item->value[length - 1]))
        item->value[--length] = '\0';
}

static void read_item(struct item *item, const xmlNode *element, const char *parent,
                      const char *separator, const xmlChar *spelling, const xmlNode *children)
{
    *item = (struct item){.element = element, .spelling = (const char *)spelling};
    text_format(item->name, sizeof item->name, "%s%s%s", parent, separator, item->spelling);
    for (char *at = item->name; *at; at++)
        if (*at >= 'A' && *at <= 'Z')
            *at += 'a' - 'A';
    read_value(item, children);
}

static void report_bad_value(struct extrae_file *file, const struct item *item,
                             const struct failure *failure)
{
    diagnostics_error(file->diagnostics, "%s:%ld: %s: %s", file->path, line_of(file, item->element),
                      item->name, failure->text);
}

static void note_not_applied(struct extrae_file *file, const struct item *item, const char *suffix)
{
    size_t length = strlen(file->not_applied);
    if (length == 0)
        file->not_applied_line = line_of(file, item->element);
    text_format(file->not_applied + length, sizeof file->not_applied - length, "%s%s%s%s",
                length ? ", " : "", item->name[0] == '@' ? "trace" : "", item->name, suffix);
}

static void warn_unknown(struct extrae_file *file, const struct item *item, bool is_element)
{
    const char *open = is_element ? "<" : "\"", *close = is_element ? ">" : "\"";
    char known[64], hint[96] = "";
    if (vocabulary_suggest(item->name, known))
        text_format(hint, sizeof hint, "; did you mean %s%s%s?", open, known, close);
    diagnostics_warn(file->diagnostics, "%s:%ld: unknown %s %s%s%s%s", file->path,
                     line_of(file, item->element), is_element ? "element" : "attribute", open,
                     item->spelling, close, hint);
}

static void set_option(struct extrae_file *file, const struct item *item)
{
    struct failure failure = {""};
    char value[SETTING_TEXT_SIZE];
    if (item->too_long)
        fail(&failure, "the value is longer than %d bytes", SETTING_TEXT_SIZE - 1);
    if (failed(&failure) || !value_expand(item->value, value, sizeof value, &failure) ||
        !settings_set(file->settings, item->name, value, &failure))
        report_bad_value(file, item, &failure);
}

static bool is_enabled_attribute(const xmlAttr *attribute)
{
    return xmlStrcasecmp(attribute->name, (const xmlChar *)"enabled") == 0;
}

/* As in Extrae, an element is off unless it says otherwise; only <mpi> is the other way round. */
static bool read_enabled(struct extrae_file *file, const struct item *element)
{
    bool enabled = strcmp(element->name, "mpi") == 0;
    for (const xmlAttr *at = element->element->properties; at; at = at->next) {
        if (!is_enabled_attribute(at))
            continue;
        struct item item;
        struct failure failure = {""};
        char value[64];
        read_item(&item, element->element, element->name, "@", at->name, at->children);
        if (!value_expand(item.value, value, sizeof value, &failure) ||
            !value_parse_switch(value, &enabled, &failure))
            report_bad_value(file, &item, &failure);
        return enabled;
    }
    if (!enabled)
        diagnostics_warn(file->diagnostics, "%s:%ld: <%s> has no enabled=\"yes\", so it is off",
                         file->path, line_of(file, element->element), element->spelling);
    return enabled;
}

static void apply_attributes(struct extrae_file *file, const struct item *element, bool enabled)
{
    for (const xmlAttr *at = element->element->properties; at; at = at->next) {
        if (is_enabled_attribute(at) || at->ns)
            continue;
        struct item item;
        read_item(&item, element->element, element->name, "@", at->name, at->children);
        enum name_kind kind = vocabulary_classify(item.name, item.value);
        if (kind == NAME_UNKNOWN)
            warn_unknown(file, &item, false);
        else if (kind == NAME_OURS)
            set_option(file, &item);
        else if (kind == NAME_NOT_APPLIED && enabled)
            note_not_applied(file, &item, "");
    }
}

static void apply_element(struct extrae_file *file, const struct item *element)
{
    enum name_kind kind = vocabulary_classify(element->name, NULL);
    if (kind == NAME_UNKNOWN) {
        warn_unknown(file, element, true);
        return;
    }
    bool enabled = read_enabled(file, element);
    if (kind == NAME_NOT_APPLIED && enabled)
        note_not_applied(file, element, "");
    if (kind == NAME_HARMLESS && !enabled)
        note_not_applied(file, element, " switched off");
    if (kind != NAME_OURS)
        return;

    char switch_name[NAME_SIZE + 8];
    struct failure has_no_switch = {""};
    text_format(switch_name, sizeof switch_name, "%s@enabled", element->name);
    settings_set(file->settings, switch_name, enabled ? "yes" : "no", &has_no_switch);

    /* A merge that is left to sysprof-merge still follows this element's attributes. */
    if (enabled || strcmp(element->name, "merge") == 0)
        apply_attributes(file, element, enabled);
    if (!enabled)
        return;

    if (option_find(element->name))
        set_option(file, element);
    else if (*element->value)
        note_not_applied(file, element, *element->name ? "'s text" : "trace's text");

    for (const xmlNode *child = element->element->children; child; child = child->next) {
        if (child->type != XML_ELEMENT_NODE)
            continue;
        struct item item;
        read_item(&item, child, element->name, *element->name ? "/" : "", child->name,
                  child->children);
        apply_element(file, &item);
    }
}

void extrae_apply(struct extrae_file *file, const xmlNode *root)
{
    struct item item;
    read_item(&item, root, "", "", root->name, root->children);
    if (strcmp(item.name, "trace") != 0) {
        diagnostics_error(file->diagnostics, "%s:%ld: the outermost element is <%s>, not <trace>",
                          file->path, line_of(file, root), item.spelling);
        return;
    }
    item.name[0] = '\0';
    apply_element(file, &item);
    if (*file->not_applied)
        diagnostics_warn(file->diagnostics, "%s:%ld: not applied: %s", file->path,
                         file->not_applied_line, file->not_applied);
}
