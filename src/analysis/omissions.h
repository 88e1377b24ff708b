/* What was not recorded, added up by its reason. */
#ifndef SYSPROF_ANALYSIS_OMISSIONS_H
#define SYSPROF_ANALYSIS_OMISSIONS_H

#include "analysis/summary.h"

void omissions_see_gap(struct summary *summary, const Sysprof__Block *block,
                       const struct gap_row *gap);

/* Adds a warning for each reason. */
void omissions_conclude(struct summary *summary);

#endif
