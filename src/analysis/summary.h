/* What a report says, worked out in one pass over the set. */
#ifndef SYSPROF_ANALYSIS_SUMMARY_H
#define SYSPROF_ANALYSIS_SUMMARY_H

#include "analysis/counters.h"
#include "proto/set_reader.h"

typedef VEC(uint32_t) rank_vec;

struct call_total {
    const char *name;
    uint64_t count, bytes;
    double time_ns;
};

struct message_total {
    uint64_t matched, bytes, unmatched_sends, unmatched_receives, received_before_sent;
};

/* The last call of a thread. */
struct last_call {
    const Sysprof__Site *site; /* NULL if there is none */
    uint32_t rank, thread;
    int64_t begin_ns, end_ns, flags; /* the end is UNKNOWN if it never returned */
    bool is_polling;
};

enum { MAX_LISTED_RANKS = 64 };

struct rank_summary {
    struct last_call last;
    int64_t mpi_ns; /* of its busiest thread, within the run */
    uint32_t threads;
    int64_t latest_return_ns;
    bool has_gap;

    /* What its last call still needed. */
    rank_vec waits_for; /* up to MAX_LISTED_RANKS of them */

    bool waits_for_more, waits_for_anyone;
    const Sysprof__Wait *wait; /* the first that has no partner */
};

enum finding_kind { FINDING_DEADLOCK, FINDING_MISSING, FINDING_COLLECTIVE, FINDING_LATE_SENDER };

struct finding {
    enum finding_kind kind;
    rank_vec culprits; /* a deadlock's are in the order of its cycle */
    const Sysprof__Site *site;
    double lost_ns;
    uint64_t waits;          /* how many calls waited */
    bool depends_on_threads; /* one that has not called MPI yet could end this deadlock */
};

struct efficiency {
    bool is_known;
    double parallel, load_balance, communication;
};

/* The stretches that were not recorded for one reason. */
struct omission {
    char reason[160], warning[288];
    double ns; /* within the run, over all ranks */
    uint32_t ranks, last_rank;
};

struct summary {
    struct set_reader *set;
    bool is_complete;
    int64_t begin_ns, end_ns; /* of the run; UNKNOWN if no rank finished starting */
    struct rank_summary *ranks;
    VEC(struct call_total) calls; /* most time first */
    struct message_total messages;
    struct efficiency efficiency;
    VEC(struct finding) findings; /* worst first */
    VEC(struct omission) omissions;
    struct counter_table counters;
    text_vec warnings;
    char repair_warning[256];
};

bool summary_make(struct summary *summary, struct set_reader *set, struct failure *failure);
void summary_free(struct summary *summary);

static inline int64_t summary_runtime_ns(const struct summary *summary)
{
    return summary->begin_ns == UNKNOWN ? UNKNOWN : summary->end_ns - summary->begin_ns;
}

/* Whether it has single calls, and so messages and findings. */
static inline bool summary_has_timeline(const struct summary *summary)
{
    return summary->set->job->records_calls &&
           summary->set->job->mode == SYSPROF__JOB__MODE__DETAIL;
}

int compare_ranks(const void *left, const void *right);

#endif
