/* What this node can measure. The samplers themselves are tried, so it cannot differ from a job. */
#ifndef SYSPROF_CLI_AVAIL_H
#define SYSPROF_CLI_AVAIL_H

#include "base/vec.h"
#include "config/settings.h"

/* The texts last as long as the process. */
struct offer {
    const char *source, *name, *unit, *description;
    VEC(const char *) devices;
};

struct lack {
    const char *source, *name, *reason;
    bool was_asked_for;
};

struct survey {
    VEC(struct offer) offers;
    VEC(struct lack) lacks;
};

/* Beside what the settings ask for, it tries all that they leave off. */
const struct survey *avail_survey(struct settings settings, const char *encoder);

#endif
