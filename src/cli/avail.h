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

typedef VEC(const char *) name_vec;

struct survey {
    const char *source; /* that is being tried */
    VEC(struct offer) offers;
    VEC(struct lack) lacks;
    VEC(name_vec) gpu_groups;
};
extern struct survey survey;

/* Beside what the settings ask for, it tries all that they leave off. */
void avail_survey(struct settings settings, const char *encoder);

#endif
