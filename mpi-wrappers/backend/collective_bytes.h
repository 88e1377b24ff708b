/* What a rank sent in a collective or, if it only received, what it got. All return -1 if that is
 * unknown, and may be called only after the collective has succeeded. */
#ifndef SYSPROF_BACKEND_COLLECTIVE_BYTES_H
#define SYSPROF_BACKEND_COLLECTIVE_BYTES_H

#include "mpi-wrappers/backend/wrapper.h"

/* A count for each peer. */
struct counts {
    int64_t same;
    const void *each;
    size_t width; /* of an element of `each`, or 0 for `same` */
};
#define SAME(count) ((struct counts){.same = (count)})
#define EACH(array) ((struct counts){.each = (array), .width = sizeof *(array)})

int local_size(MPI_Comm comm);

/* The size of the remote group, for an inter-communicator. */
int peer_count(MPI_Comm comm);

int64_t bytes_of_all(struct counts counts, MPI_Datatype type, int peers);
int64_t bytes_of_typed(struct counts counts, const MPI_Datatype *types, int peers);

int64_t contribution_bytes(const void *out, int64_t count, MPI_Datatype type,
                           struct counts in_counts, MPI_Datatype in_type, MPI_Comm comm);
int64_t gather_bytes(const void *out, int64_t count, MPI_Datatype type, struct counts in_counts,
                     MPI_Datatype in_type, int root, MPI_Comm comm);
int64_t scatter_bytes(struct counts counts, MPI_Datatype type, int64_t in_count,
                      MPI_Datatype in_type, int root, MPI_Comm comm);

int64_t neighbour_contribution_bytes(int64_t count, MPI_Datatype type, MPI_Comm comm);
int64_t neighbour_bytes(struct counts counts, const MPI_Datatype *types, bool type_for_each,
                        MPI_Comm comm);

#endif
