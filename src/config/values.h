/* How values are spelt. None of this depends on the application's locale. */
#ifndef SYSPROF_CONFIG_VALUES_H
#define SYSPROF_CONFIG_VALUES_H

#include "base/bytes.h"
#include "base/log.h"

bool value_parse_switch(const char *text, bool *value, struct failure *failure);

/* Reads a decimal such as 5, 0.5 or 1e4, and moves past it. */
bool value_take_decimal(const char **text, long double *value);

/* The multiples are the decimal k, m, g and t. */
bool value_parse_number(const char *text, bool takes_multiples, int64_t *value,
                        struct failure *failure);

/* Extrae's units, where "m" is milliseconds, "M" minutes and a bare number seconds. */
bool value_parse_time(const char *text, int64_t *ns, struct failure *failure);
void value_format_time(int64_t ns, byte_vec *out);

/* `keywords` is as in struct option_entry. */
bool value_is_keyword(const char *text, const char *keywords);
bool value_parse_keyword(const char *text, const char *keywords, int64_t *value,
                         struct failure *failure);
void value_format_keyword(int64_t value, const char *keywords, byte_vec *out);

/* Replaces $NAME$, ${NAME} and $NAME from the environment, and $$ with $. */
bool value_expand(const char *text, byte_vec *out, struct failure *failure);

/* Puts the next of the parts of *text in `part`, without the spaces around it. False at the end. */
bool value_take_part(const char **text, const char *separators, byte_vec *part);

#endif
