/* Every wait of every rank, in the order of their ends. */
#ifndef SYSPROF_ANALYSIS_WAITS_H
#define SYSPROF_ANALYSIS_WAITS_H

#include "analysis/summary.h"
#include "sorting/sorter.h"

/* A shorter wait is as likely the time that a message takes as anybody's fault. */
enum { LATENCY_NS = 50000, QUICKEST_LATENCY_NS = 5000 };

/* Besides the kinds of finding. The rank waits for the tracer to write its buffer out. */
enum { WAIT_FOR_TRACER = FINDING_KINDS };

struct wait {
    int64_t end_ns; /* when the late rank came */
    int64_t begin_ns;
    uint32_t rank, late_rank, late_site;
    uint32_t thread : 27, kind : 5;
};

struct waits {
    struct summary *summary;
    struct sorter sorter;
};

/* For the analysis's records, which start with a key of this many words. */
struct sorter analysis_sorter(size_t record_size, size_t key_words, struct failure *failure);

struct waits waits_start(struct summary *summary, struct failure *failure);
void waits_add_call(struct waits *waits, uint32_t rank, uint32_t thread,
                    const struct call_row *call);
void waits_add_flushes(struct waits *waits, const struct set_block *block);

/* Adds the waits for the last rank to finish, and sorts. */
void waits_conclude(struct waits *waits);
void waits_free(struct waits *waits);

uint32_t last_rank_to_finish(const struct summary *summary);

#endif
