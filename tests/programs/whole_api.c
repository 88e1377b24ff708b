/* Three ranks. A comment gives each rank's bytes for the call on its line, and the test reads it.
 */
#include "scenario.h"

/* For arguments that MPI must ignore. */
#define NO_TYPE MPI_DATATYPE_NULL

static int out[64], in[64];
static const int counts[] = {1, 2, 3}, offsets[] = {0, 8, 16};

static void finish(MPI_Request *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

/* clang-format off */
static void collectives(void)
{
    MPI_Request r;
    MPI_Comm c = WORLD;
    const int root = rank == 1, mine[] = {rank + 1, rank + 1, rank + 1}, n = rank + 1;
    const MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT}, t = MPI_INT;
    MPI_Datatype at_root = root ? t : NO_TYPE, off_root = root ? NO_TYPE : t;
    void *from = root ? MPI_IN_PLACE : out;

    MPI_Bcast(out, 2, t, 1, c);                                     /* bytes 8 8 8 */
    MPI_Reduce(from, in, 3, t, MPI_SUM, 1, c);                      /* bytes 12 12 12 */
    MPI_Gather(from, 2, off_root, in, 2, at_root, 1, c);            /* bytes 8 8 8 */
    MPI_Gatherv(out, n, t, in, root ? counts : NULL, offsets, at_root, 1, c); /* bytes 4 8 12 */
    MPI_Scatter(out, 2, at_root, in, 2, t, 1, c);                   /* bytes 8 24 8 */
    MPI_Scatterv(out, root ? counts : NULL, offsets, at_root, in, n, t, 1, c); /* bytes 4 24 12 */
    MPI_Allgather(MPI_IN_PLACE, -9, NO_TYPE, in, 2, t, c);          /* bytes 8 8 8 */
    MPI_Allgatherv(out, n, t, in, counts, offsets, t, c);           /* bytes 4 8 12 */
    MPI_Alltoall(MPI_IN_PLACE, 0, NO_TYPE, in, 2, t, c);            /* bytes 24 24 24 */
    MPI_Alltoallv(out, mine, offsets, t, in, counts, offsets, t, c); /* bytes 12 24 36 */
    MPI_Alltoallw(out, mine, offsets, ints, in, counts, offsets, ints, c); /* bytes 12 24 36 */
    MPI_Reduce_scatter(out, in, counts, t, MPI_SUM, c);             /* bytes 24 24 24 */
    MPI_Exscan(out, in, 1, t, MPI_SUM, c);                          /* bytes 4 4 4 */
    MPI_Iallreduce(out, in, 5, t, MPI_SUM, c, &r);                  /* bytes 20 20 20 */
    finish(&r);
    MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){0}, 0, &c);
    MPI_Neighbor_alltoall(out, 2, t, in, 2, t, c);         /* bytes 8 16 8 */
    MPI_Ineighbor_allgather(out, 1, t, in, 1, t, c, &r);   /* bytes 4 4 4 */
    finish(&r);
}

/* clang-format on */

/* Rank 2 is the root, and rank 1 beside it takes no part. */
static void between_groups(void)
{
    MPI_Comm side, both;
    MPI_Comm_split(WORLD, rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank > 0 ? 0 : 1, 0, &both);
    int root = (int[]){1, MPI_PROC_NULL, MPI_ROOT}[rank];
    MPI_Bcast(out, 2, MPI_INT, root, both);                  /* bytes 8 0 8 */
    MPI_Gather(out, 3, MPI_INT, in, 3, MPI_INT, root, both); /* bytes 12 0 12 */
}

static void one_sided(void)
{
    MPI_Win window;
    MPI_Comm reversed;
    int *base;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Win_allocate(sizeof in, sizeof(int), MPI_INFO_NULL, reversed, &base, &window);
    MPI_Win_set_name(window, "field");
    MPI_Win_fence(0, window);
    MPI_Put(out, 2, MPI_INT, 0, 2L * rank, 2, MPI_INT, window);          /* bytes 8 8 8 */
    MPI_Get(in, 3, MPI_INT, 0, 8, 3, MPI_INT, window);                   /* bytes 12 12 12 */
    MPI_Accumulate(out, 4, MPI_INT, 0, 16, 4, MPI_INT, MPI_SUM, window); /* bytes 16 16 16 */
    MPI_Win_fence(0, window);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Fetch_and_op(out, in, MPI_INT, 0, 0, MPI_SUM, window); /* bytes 4 4 4 */
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
}

static void files(void)
{
    MPI_File file;
    MPI_Request r;
    MPI_Status *none = MPI_STATUS_IGNORE;
    MPI_File_open(WORLD, "a \"file\"", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 16L * rank, out, 4, MPI_INT, none); /* bytes 16 16 16 */
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_read_at(file, 16L * rank, in, 8, MPI_INT, none); /* bytes 32 32 16 */
    MPI_File_iread_at(file, 0, in, rank + 1, MPI_INT, &r);    /* bytes 4 8 12 */
    finish(&r);
    MPI_File_close(&file);
}

#if MPI_VERSION >= 4
static void mpi_4(void)
{
    MPI_Request r, pair[2];
    int next = (rank + 1) % 3, previous = (rank + 2) % 3;
    MPI_Isend_c(out, 2, MPI_INT, next, 0, WORLD, &r);                  /* bytes 8 8 8 */
    MPI_Recv_c(in, 9, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE); /* bytes 8 8 8 */
    finish(&r);
    MPI_Isendrecv(out, 3, MPI_INT, next, 1, in, 9, MPI_INT, previous, 1, WORLD, &r);
    finish(&r);
    MPI_Allreduce_init(out, in, 4, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &r);
    MPI_Psend_init(out, 2, 5, MPI_INT, next, 2, WORLD, MPI_INFO_NULL, &pair[0]);
    MPI_Precv_init(in + 8, 2, 5, MPI_INT, previous, 2, WORLD, MPI_INFO_NULL, &pair[1]);
    for (int i = 0; i < 2; i++) {
        MPI_Start(&r); /* bytes 16 16 16 */
        finish(&r);
        MPI_Startall(2, pair); /* bytes 40 40 40 */
        MPI_Pready_range(0, 1, pair[0]);
        MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&r);
    MPI_Request_free(&pair[0]);
    MPI_Request_free(&pair[1]);
}

#endif

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
/* Without MPI_Init. */
static int use_a_session(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Sendrecv(out, 1, MPI_INT, (rank + 1) % 3, 0, in, 1, MPI_INT, (rank + 2) % 3, 0, comm,
                 MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    return 0;
}
#endif

int main(int argc, char **argv)
{
    static const struct scenario list[] = {
        SCENARIO(collectives),
        SCENARIO(between_groups),
        SCENARIO(one_sided),
        SCENARIO(files),
#if MPI_VERSION >= 4
        SCENARIO(mpi_4),
#endif
        {0},
    };
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    if (argc > 1 && strcmp(argv[1], "session") == 0)
        return use_a_session();
#endif
    return run_scenario(argc, argv, list, MPI_THREAD_SINGLE);
}
