#include "config/options.h"

#include "base/intern.h"
#include "base/text.h"
#include "config/values.h"

#include <inttypes.h>
#include <string.h>

/* Settings go into every spool, whose job file has a limit. */
enum { MAX_TEXT_BYTES = 16 << 10, MAX_ITEMS = 1024 };

const struct option_entry *option_find(const struct option_table *table, const char *name)
{
    OPTION_EACH (option, *table)
        if (strcmp(option->name, name) == 0)
            return option;
    return NULL;
}

bool option_is_within(const struct option_entry *option, const char *element, size_t length)
{
    return !length ||
           (strncmp(option->name, element, length) == 0 && strchr("/@", option->name[length]));
}

static void format_amount(const struct option_entry *option, int64_t amount, byte_vec *out)
{
    if (amount < 0)
        value_format_keyword(-1 - amount, option->keywords, out);
    else if (option->type == OPTION_TIME)
        value_format_time(amount, out);
    else
        bytes_printf(out, "%" PRId64, amount);
}

static bool check_range(const struct option_entry *option, int64_t amount, const char *value,
                        struct failure *failure)
{
    bool is_low = amount < option->minimum && !(amount == 0 && option->allows_zero);
    if (!is_low && (!option->maximum || amount <= option->maximum))
        return true;
    byte_vec bound = {0};
    format_amount(option, is_low ? option->minimum : option->maximum, &bound);
    fail(failure, "\"%.80s\" must be at %s %s", value, is_low ? "least" : "most",
         bytes_as_text(&bound));
    VEC_FREE(bound);
    return false;
}

static bool set_amount(const struct option_entry *option, int64_t *field, const char *value,
                       struct failure *failure)
{
    int64_t amount;
    if (option->keywords && (*value < '0' || *value > '9') && *value != '.' &&
        (option->type == OPTION_NUMBER || value_is_keyword(value, option->keywords))) {
        bool is_keyword = value_parse_keyword(value, option->keywords, &amount, failure);
        *field = is_keyword ? -1 - amount : *field;
        return is_keyword;
    }
    bool is_valid = option->type == OPTION_TIME
                        ? value_parse_time(value, &amount, failure)
                        : value_parse_number(value, option->takes_multiples, &amount, failure);
    if (!is_valid || !check_range(option, amount, value, failure))
        return false;
    *field = amount;
    return true;
}

static bool set_text(const struct option_entry *option, const char **field, const char *value,
                     struct failure *failure)
{
    byte_vec tidy = {0};
    bool is_valid = strlen(value) <= MAX_TEXT_BYTES ||
                    fail(failure, "the value is longer than %d bytes", MAX_TEXT_BYTES);
    is_valid = is_valid && (!option->tidy || option->tidy(value, &tidy, failure));
    const char *copy = is_valid ? intern_text(option->tidy ? bytes_as_text(&tidy) : value) : NULL;
    VEC_FREE(tidy);
    *field = copy ? copy : *field;
    return copy || fail(failure, "out of memory");
}

bool option_set_items(const struct option_entry *option, void *base, const byte_vec *items)
{
    struct setting_list list = {intern_bytes(items->items, items->count),
                                items->count / option->items->struct_size};
    if (list.items && list.count <= MAX_ITEMS)
        *(struct setting_list *)option_field(option, base) = list;
    return list.items && list.count <= MAX_ITEMS;
}

/* As a text, a list has a line for each item, with a tab after each field. */
static bool set_list(const struct option_entry *option, void *base, const char *text,
                     struct failure *failure)
{
    const struct option_table *table = option->items;
    byte_vec items = {0}, field = {0};
    for (; *text && !failed(failure) && VEC_RESERVE(items, items.count + table->struct_size);
         text += *text == '\n') {
        void *item = items.items + items.count;
        items.count += table->struct_size;
        options_set_defaults(table, item);
        for (size_t i = 0; *text && *text != '\n'; i++, text += *text == '\t') {
            field.count = 0;
            bytes_put(&field, text, strcspn(text, "\t\n"));
            text += strcspn(text, "\t\n");
            if (i < table->count)
                option_set(&table->entries[i], item, bytes_as_text(&field), failure);
        }
    }
    bool done = !failed(failure) &&
                (option_set_items(option, base, &items) || fail(failure, "the list is too long"));
    VEC_FREE(items);
    VEC_FREE(field);
    return done;
}

bool option_set(const struct option_entry *option, void *base, const char *value,
                struct failure *failure)
{
    void *field = (void *)option_field(option, base);
    switch (option->type) {
    case OPTION_SWITCH:
        return value_parse_switch(value, field, failure);
    case OPTION_KEYWORD:
        return value_parse_keyword(value, option->keywords, field, failure);
    case OPTION_TEXT:
        return set_text(option, field, value, failure);
    case OPTION_LIST:
        return set_list(option, base, value, failure);
    default:
        return set_amount(option, field, value, failure);
    }
}

void option_set_default(const struct option_entry *option, void *base)
{
    if (option->type == OPTION_TEXT) /* without allocating */
        *(const char **)option_field(option, base) = option->default_value;
    else
        option_set(option, base, option->default_value, &(struct failure){""});
}

static void append_value(const struct option_entry *option, const void *base, byte_vec *out);

static void append_list(const struct option_table *table, const struct setting_list *list,
                        byte_vec *out)
{
    for (size_t i = 0; i < list->count; i++) {
        OPTION_EACH (field, *table) {
            append_value(field, (const char *)list->items + i * table->struct_size, out);
            bytes_append(out, "\t");
        }
        bytes_append(out, "\n");
    }
}

static void append_value(const struct option_entry *option, const void *base, byte_vec *out)
{
    const void *field = option_field(option, base);
    if (option->type == OPTION_SWITCH)
        bytes_append(out, *(const bool *)field ? "yes" : "no");
    else if (option->type == OPTION_KEYWORD)
        value_format_keyword(*(const int64_t *)field, option->keywords, out);
    else if (option->type == OPTION_TEXT)
        bytes_append(out, *(const char *const *)field);
    else if (option->type == OPTION_LIST)
        append_list(option->items, field, out);
    else
        format_amount(option, *(const int64_t *)field, out);
}

const char *option_format(const struct option_entry *option, const void *base, byte_vec *storage)
{
    storage->count = 0;
    append_value(option, base, storage);
    return bytes_as_text(storage);
}

/* The table spells its defaults as option_format does. */
bool option_is_default(const struct option_entry *option, const void *base)
{
    byte_vec value = {0};
    bool is_default = strcmp(option_format(option, base, &value), option->default_value) == 0;
    VEC_FREE(value);
    return is_default;
}

void options_set_defaults(const struct option_table *table, void *base)
{
    memset(base, 0, table->struct_size);
    OPTION_EACH (option, *table)
        option_set_default(option, base);
}

void settings_set_defaults(struct settings *settings)
{
    options_set_defaults(&option_table, settings);
}

bool settings_set(struct settings *settings, const char *name, const char *value,
                  struct failure *failure)
{
    const struct option_entry *option = option_find(&option_table, name);
    return option ? option_set(option, settings, value, failure)
                  : fail(failure, "unknown option %s", name);
}

const struct option_entry *settings_switched_off(const struct settings *settings,
                                                 const struct option_entry *option)
{
    OPTION_EACH (other, option_table) {
        if (other->type != OPTION_SWITCH || other == option ||
            *(const bool *)option_field(other, settings))
            continue;
        const char *attribute = strchr(other->name, '@');
        /* A merge that is left to sysprof-merge still follows its attributes. */
        if (strcmp(attribute, "@enabled") == 0 && !text_starts_with(other->name, "merge@") &&
            option_is_within(option, other->name, (size_t)(attribute - other->name)))
            return other;
    }
    return NULL;
}

void settings_encode(const struct settings *settings, byte_vec *out)
{
    byte_vec value = {0};
    bytes_put_number(out, option_table.count);
    OPTION_EACH (option, option_table) {
        bytes_put_text(out, option->name);
        bytes_put_text(out, option_format(option, settings, &value));
    }
    VEC_FREE(value);
}

void settings_decode(struct settings *settings, struct cursor *in)
{
    settings_set_defaults(settings);
    for (uint64_t left = cursor_number(in); left > 0; left--) {
        const char *name = cursor_text(in), *value = cursor_text(in);
        if (in->bad)
            return;
        settings_set(settings, name, value, &(struct failure){""});
    }
}
