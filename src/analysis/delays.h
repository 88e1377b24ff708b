/* From the waits to the findings of who was late, and to the critical path. */
#ifndef SYSPROF_ANALYSIS_DELAYS_H
#define SYSPROF_ANALYSIS_DELAYS_H

#include "analysis/waits.h"

/* Frees the waits. */
void delays_explain(struct summary *summary, struct waits *waits, struct failure *failure);

#endif
