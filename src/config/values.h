/* How values are spelt. None of this depends on the application's locale. */
#ifndef SYSPROF_CONFIG_VALUES_H
#define SYSPROF_CONFIG_VALUES_H

#include "base/log.h"

#include <stddef.h>
#include <stdint.h>

bool value_parse_switch(const char *text, bool *value, struct failure *failure);
bool value_parse_number(const char *text, int64_t *value, struct failure *failure);

/* Extrae's units, where "m" is milliseconds, "M" minutes and a bare number seconds. */
bool value_parse_time(const char *text, int64_t *ns, struct failure *failure);
void value_format_time(int64_t ns, char *out, size_t size);

/* `keywords` is as in struct option_entry. */
bool value_parse_keyword(const char *text, const char *keywords, int64_t *value,
                         struct failure *failure);
void value_format_keyword(int64_t value, const char *keywords, char *out, size_t size);

/* Replaces $NAME$, ${NAME} and $NAME from the environment, and $$ with $. */
bool value_expand(const char *text, char *out, size_t size, struct failure *failure);

#endif
