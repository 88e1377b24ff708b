/* The one table of options, and conversion between settings and text. */
#ifndef SYSPROF_CONFIG_OPTIONS_H
#define SYSPROF_CONFIG_OPTIONS_H

#include "base/bytes.h"
#include "base/log.h"
#include "config/settings.h"

enum option_type {
    OPTION_SWITCH,
    OPTION_NUMBER,
    OPTION_TIME,
    OPTION_KEYWORD,
    OPTION_TEXT,
    OPTION_LIST
};

/* Checks a text, and appends its one spelling to `out`. */
typedef bool option_tidier(const char *text, byte_vec *out, struct failure *failure);

struct option_entry {
    const char *name; /* its place below <trace>: "a/b" is an element's text, "a@b" an attribute */
    enum option_type type;
    size_t offset;
    const char *default_value;
    const char *help;
    int64_t minimum, maximum; /* no maximum if 0 */
    bool allows_zero;         /* below the minimum */
    bool takes_multiples;     /* k, m, g and t */
    /* "a b=c" are the values 0 and 1, where c is another spelling of b. Beside numbers or times,
     * they are -1 and -2. */
    const char *keywords;
    option_tidier *tidy;
    const char *excludes;             /* a switch that this one turns off */
    const struct option_table *items; /* of a list, whose element repeats */
    bool is_not_applied;              /* this release has no such feature */
};

/* Options of one element stay together: its text, its attributes, and then its children. */
struct option_table {
    const struct option_entry *entries;
    size_t count, struct_size;
};

extern const struct option_table option_table;
enum { MAX_OPTIONS = 160 };

#define OPTION_EACH(option, table)                                                                 \
    for (const struct option_entry *(option) = (table).entries;                                    \
         (option) < (table).entries + (table).count; (option)++)

const struct option_entry *option_find(const struct option_table *table, const char *name);

/* Whether the option is the element's text or attribute, or lies deeper in it. */
bool option_is_within(const struct option_entry *option, const char *element, size_t length);

/* `base` is the settings, or an item of a list. */
bool option_set(const struct option_entry *option, void *base, const char *value,
                struct failure *failure);
void option_set_default(const struct option_entry *option, void *base);
bool option_set_items(const struct option_entry *option, void *base, const byte_vec *items);
bool option_is_default(const struct option_entry *option, const void *base);

/* The value in a form that option_set reads. It replaces what `storage` held. */
const char *option_format(const struct option_entry *option, const void *base, byte_vec *storage);

static inline const void *option_field(const struct option_entry *option, const void *base)
{
    return (const char *)base + option->offset;
}

void options_set_defaults(const struct option_table *table, void *base);
void settings_set_defaults(struct settings *settings);
bool settings_set(struct settings *settings, const char *name, const char *value,
                  struct failure *failure);

/* The switch of an enclosing element that is off, so that the option has no effect; or NULL. */
const struct option_entry *settings_switched_off(const struct settings *settings,
                                                 const struct option_entry *option);

/* As pairs of texts, so that another release can read them. Decoding skips what it cannot use. */
void settings_encode(const struct settings *settings, byte_vec *out);
void settings_decode(struct settings *settings, struct cursor *in);

#endif
