/* The job's communicators, for the formats that define them. */
#ifndef SYSPROF_EXPORT_COMMUNICATORS_H
#define SYSPROF_EXPORT_COMMUNICATORS_H

#include "export/export.h"

struct communicator {
    uint64_t number;
    int64_t parent;
    char *name;
    VEC(int32_t) runs; /* as in Group: its members', and then the remote ones' */
    size_t local_length;
};

struct communicators {
    VEC(struct communicator) list; /* by number */
    struct map places;
};

typedef VEC(uint64_t) member_vec;

struct communicators communicators_read(struct set_reader *set);
void communicators_free(struct communicators *all);

/* NULL if it is unknown. */
const struct communicator *communicators_find(const struct communicators *all, int64_t number);

/* A world rank's place in its side of the communicator, or UNKNOWN. */
int64_t communicator_rank_of(const struct communicator *comm, int64_t rank);

/* Replaces `members` with the world ranks of one side. */
void communicator_list(const struct communicator *comm, bool is_remote, member_vec *members);

#endif
