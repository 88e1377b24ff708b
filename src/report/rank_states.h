/* How each rank ended, or where it is now, with like ranks on one line. */
#ifndef SYSPROF_REPORT_RANK_STATES_H
#define SYSPROF_REPORT_RANK_STATES_H

#include "analysis/summary.h"

#include <stdio.h>

void print_rank_states(const struct summary *summary, size_t max_lines, FILE *out);

#endif
