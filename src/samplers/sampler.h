/* A source of periodic measurements. To add one, write a file and list it in thread.c. */
#ifndef SYSPROF_SAMPLERS_SAMPLER_H
#define SYSPROF_SAMPLERS_SAMPLER_H

#include "config/settings.h"
#include "spool/format.h"

struct sampler {
    enum spool_scope scope; /* only one rank of a node runs those for the node */

    /* Returns the period in nanoseconds, or 0 if the sampler is off or has nothing to read. */
    int64_t (*open)(const struct settings *settings);

    /* `elapsed_s` is since the previous call, and 0 the first time. */
    void (*sample)(double elapsed_s);

    void (*close)(void);
};

struct metric {
    const char *name, *unit, *description;
    enum spool_series_group group;
    enum spool_scope scope;
    double peak; /* 0 if there is none */
};

/* Returns the series' id. `device` is empty for a total. */
uint32_t series_define(const struct metric *metric, const char *device);

/* At the time of the current round. */
void series_add(uint32_t series, double value);

/* Tells the report that a source is missing. */
void sampler_report_unreadable(const char *path);

extern const struct sampler node_sampler, process_sampler, disk_sampler;

#endif
