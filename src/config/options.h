/* The one table of options, and conversion between settings and text. */
#ifndef SYSPROF_CONFIG_OPTIONS_H
#define SYSPROF_CONFIG_OPTIONS_H

#include "base/bytes.h"
#include "base/log.h"
#include "config/settings.h"

enum option_type { OPTION_SWITCH, OPTION_NUMBER, OPTION_TIME, OPTION_KEYWORD, OPTION_TEXT };

struct option_entry {
    const char *name; /* its place below <trace>: "a/b" is an element's text, "a@b" an attribute */
    enum option_type type;
    size_t offset;
    const char *default_value;
    const char *help;
    int64_t minimum, maximum;
    const char *keywords; /* "a b=c": the values 0 and 1, where c is another spelling of b */
};

extern const struct option_entry option_table[];
extern const size_t option_count;

const struct option_entry *option_find(const char *name);
bool option_set(const struct option_entry *option, struct settings *settings, const char *value,
                struct failure *failure);

/* The value in a form that option_set reads. */
void option_format(const struct option_entry *option, const struct settings *settings,
                   char value[SETTING_TEXT_SIZE]);

void settings_set_defaults(struct settings *settings);
bool settings_set(struct settings *settings, const char *name, const char *value,
                  struct failure *failure);

/* As pairs of texts, so that another release can read them. Decoding skips what it cannot use. */
void settings_encode(const struct settings *settings, byte_vec *out);
void settings_decode(struct settings *settings, struct cursor *in);

#endif
