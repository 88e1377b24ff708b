/* The table of CPU counters, as text and as JSON. */
#ifndef SYSPROF_REPORT_COUNTER_TABLE_H
#define SYSPROF_REPORT_COUNTER_TABLE_H

#include "analysis/summary.h"
#include "base/json.h"

void print_counters(const struct summary *summary, bool shows_all, FILE *out);
void put_counters(struct json *json, const struct summary *summary);

#endif
