#include "config/source.h"

#include "base/intern.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MAX_MESSAGES = 100, MAX_LISTING_BYTES = 1500 };

struct gathered {
    const struct option_entry *option;
    struct spot spot;
    byte_vec bytes;
};

const char *configuration_next_message(const struct configuration *config, const char *previous)
{
    const char *first = (const char *)config->messages.items;
    size_t offset = previous ? (size_t)(previous - first) + strlen(previous) + 1 : 0;
    return offset < config->messages.count ? first + offset : NULL;
}

static const char *kept(const char *text)
{
    const char *copy = intern_text(text);
    return copy ? copy : "";
}

struct source source_start(struct configuration *config, const char *name)
{
    return (struct source){.config = config, .name = kept(name), .serial = ++config->sources};
}

static void add_message(struct source *source, long line, bool is_error, const char *format,
                        va_list arguments)
{
    struct configuration *config = source->config;
    char text[2048];
    bool is_first_error = is_error && !config->has_error;
    config->has_error |= is_error;
    if (++config->message_count > MAX_MESSAGES + 1 && !is_first_error)
        return;
    if (line)
        text_format(text, sizeof text / 2, "%s:%ld: ", source->name, line);
    else
        text_format(text, sizeof text / 2, "%s: ", source->name);
    size_t length = strlen(text);
    if (config->message_count == MAX_MESSAGES + 1 && !is_first_error)
        text_format(text + length, sizeof text - length, "there are more problems from here on");
    else
        vsnprintf(text + length, sizeof text - length, format, arguments);
    text_make_printable(text);
    bytes_put(&config->messages, text, strlen(text) + 1);
}

void source_warn(struct source *source, long line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_message(source, line, false, format, arguments);
    va_end(arguments);
}

void source_error(struct source *source, long line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_message(source, line, true, format, arguments);
    va_end(arguments);
}

bool source_is_flooded(const struct source *source)
{
    return source->config->message_count > MAX_MESSAGES;
}

static bool is_listed(byte_vec *listing, const char *name)
{
    const char *all = bytes_as_text(listing);
    size_t length = strlen(name);
    for (const char *at = all; length && (at = strstr(at, name)); at++)
        if ((at == all || at[-1] == ' ') && strchr(",", at[length]))
            return true;
    return false;
}

void source_skip(struct source *source, struct spot spot)
{
    byte_vec *listing = &source->not_applied;
    if (!listing->count || (spot.line && spot.line < source->not_applied_line))
        source->not_applied_line = spot.line;
    if (listing->count > MAX_LISTING_BYTES || is_listed(listing, spot.spelling))
        return;
    bytes_printf(listing, "%s%.100s", listing->count ? ", " : "", spot.spelling);
    if (listing->count > MAX_LISTING_BYTES)
        bytes_append(listing, " and perhaps more");
}

static void note_origin(struct source *source, struct spot spot, const struct option_entry *option)
{
    *configuration_origin(source->config, option) =
        (struct origin){source->name, spot.line, kept(spot.spelling), source->serial};
}

static bool set_or_complain(struct source *source, struct spot spot,
                            const struct option_entry *option, void *base, const char *value)
{
    struct failure failure = {""};
    if (!option_set(option, base, value, &failure))
        source_error(source, spot.line, "%s%s%s", spot.spelling, *spot.spelling ? ": " : "",
                     failure.text);
    return !failed(&failure);
}

void source_set(struct source *source, struct spot spot, const char *name, const char *value)
{
    struct settings *settings = &source->config->settings;
    const struct option_entry *option = option_find(&option_table, name);
    if (!set_or_complain(source, spot, option, settings, value))
        return;
    note_origin(source, spot, option);
    if (!option->excludes || !*(const bool *)option_field(option, settings))
        return;
    const struct option_entry *excluded = option_find(&option_table, option->excludes);
    if (option_is_default(excluded, settings))
        return;
    if (source_has_set(source, excluded->name))
        source_warn(source, spot.line, "%s replaces %s", spot.spelling,
                    configuration_origin(source->config, excluded)->spelling);
    source_reset(source, spot, excluded);
}

void source_reset(struct source *source, struct spot spot, const struct option_entry *option)
{
    option_set_default(option, &source->config->settings);
    note_origin(source, spot, option);
}

const struct origin *source_origin(const struct source *source, const char *name)
{
    return configuration_origin(source->config, option_find(&option_table, name));
}

bool source_has_set(const struct source *source, const char *name)
{
    return source_origin(source, name)->serial == source->serial;
}

static struct gathered *gathered_for(struct source *source, struct spot spot, const char *name)
{
    VEC_EACH (list, source->gathered)
        if (strcmp(list->option->name, name) == 0)
            return list;
    struct gathered list = {
        option_find(&option_table, name), {spot.line, kept(spot.spelling)}, {0}};
    return VEC_PUSH(source->gathered, list) ? &VEC_LAST(source->gathered) : NULL;
}

void source_add_name(struct source *source, struct spot spot, const char *name, const char *value)
{
    struct gathered *list = gathered_for(source, spot, name);
    if (list && *value)
        bytes_printf(&list->bytes, "%s,", value);
}

void source_add_item(struct source *source, struct spot spot, const char *name, const void *item)
{
    struct gathered *list = gathered_for(source, spot, name);
    if (list && item)
        bytes_put(&list->bytes, item, list->option->items->struct_size);
}

void source_set_field(struct source *source, struct spot spot, const struct option_entry *field,
                      void *item, const char *value)
{
    enum { MAX_FIELD_BYTES = 16 << 10 };
    byte_vec line = {0};
    bytes_put(&line, value, strnlen(value, MAX_FIELD_BYTES + 1));
    VEC_EACH (letter, line) /* they separate the fields of a list */
        *letter = *letter == '\t' || *letter == '\n' ? ' ' : *letter;
    set_or_complain(source, spot, field, item, bytes_as_text(&line));
    if (field->is_not_applied && !option_is_default(field, item))
        source_skip(source, spot);
    VEC_FREE(line);
}

static void apply_gathered(struct source *source, struct gathered *list)
{
    const struct origin *earlier = configuration_origin(source->config, list->option);
    if (strcmp(list->option->name, "gpu/metric") == 0 && earlier->line &&
        earlier->serial != source->serial && source->config->settings.gpu_metrics.count)
        source_warn(source, list->spot.line,
                    "these GPU metrics replace those of %s; to sample both, list them in one file",
                    earlier->source);
    if (list->option->type != OPTION_LIST)
        source_set(source, list->spot, list->option->name, bytes_as_text(&list->bytes));
    else if (option_set_items(list->option, &source->config->settings, &list->bytes))
        note_origin(source, list->spot, list->option);
    else
        source_error(source, list->spot.line, "%s is repeated too often", list->spot.spelling);
    VEC_FREE(list->bytes);
}

static const char *switch_suffix(const struct option_entry *option)
{
    const char *attribute = strchr(option->name, '@');
    return attribute && strcmp(attribute, "@enabled") == 0 ? attribute : NULL;
}

/* An element that is not applied is named once, without all that it holds. */
static void tell_what_has_no_effect(struct source *source)
{
    const struct settings *settings = &source->config->settings;
    const struct option_entry *named = NULL, *idle = NULL;
    OPTION_EACH (option, option_table) {
        const struct origin *origin = configuration_origin(source->config, option);
        if (origin->serial != source->serial || option_is_default(option, settings) ||
            (named &&
             option_is_within(option, named->name, (size_t)(switch_suffix(named) - named->name))))
            continue;
        const struct option_entry *off = settings_switched_off(settings, option);
        if (off && off != idle && !source_has_set(source, off->name))
            source_warn(source, origin->line, "%s has no effect unless its part is enabled",
                        origin->spelling);
        idle = off;
        if (off || !option->is_not_applied)
            continue;
        source_skip(source, (struct spot){origin->line, origin->spelling});
        named = switch_suffix(option) ? option : named;
    }
}

/* The trace-directory outranks the final-directory, but a later source outranks both. */
static void replace_earlier_directory(struct source *source)
{
    const struct settings *settings = &source->config->settings;
    const struct origin *final = source_origin(source, "storage/final-directory");
    const struct origin *prefix = source_origin(source, "storage/trace-prefix");
    const struct option_entry *directory = option_find(&option_table, "storage/trace-directory");
    if (!*settings->trace_directory || source_has_set(source, directory->name))
        return;
    if (final->serial == source->serial && *settings->final_directory)
        source_reset(source, (struct spot){final->line, final->spelling}, directory);
    else if (prefix->serial == source->serial &&
             !option_is_default(option_find(&option_table, "storage/trace-prefix"), settings))
        source_warn(source, prefix->line, "%s has no effect, since %s names the trace's directory",
                    prefix->spelling, source_origin(source, directory->name)->source);
}

void source_finish(struct source *source)
{
    VEC_EACH (list, source->gathered)
        apply_gathered(source, list);
    replace_earlier_directory(source);
    tell_what_has_no_effect(source);
    if (source->not_applied.count) {
        source->config->message_count = MIN(source->config->message_count, MAX_MESSAGES - 1);
        source_warn(source, source->not_applied_line, "not applied: %s",
                    bytes_as_text(&source->not_applied));
    }
    VEC_FREE(source->gathered);
    VEC_FREE(source->not_applied);
}
