#ifndef SYSPROF_REPORT_REPORT_H
#define SYSPROF_REPORT_REPORT_H

#include "analysis/summary.h"

#include <stdio.h>

struct text_style {
    bool shows_all; /* and otherwise fits one screen */
    bool has_colour;
    unsigned tables; /* a bit for each table_name to show whole */
};

void report_text(const struct summary *summary, struct text_style style, FILE *out);
void report_json(const struct summary *summary, FILE *out);

/* Reads the set again, for the timeline. False if memory runs out. */
bool report_html(const struct summary *summary, FILE *out);

#endif
