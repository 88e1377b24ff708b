#ifndef SYSPROF_REPORT_REPORT_H
#define SYSPROF_REPORT_REPORT_H

#include "analysis/summary.h"

#include <stdio.h>

void report_json(const struct summary *summary, FILE *out);

/* Fits one screen, unless it shows all. */
void report_text(const struct summary *summary, bool shows_all, FILE *out);

#endif
