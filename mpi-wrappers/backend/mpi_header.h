/* mpi.h, made safe to use without linking against the library: sonames vary, and linking could
 * load a second MPI. PMPI_* calls bind to the preloaded library's stubs, which forward them. */
#ifndef SYSPROF_BACKEND_MPI_HEADER_H
#define SYSPROF_BACKEND_MPI_HEADER_H

/* Open MPI hides the functions that MPI 3 removed, but still exports them. */
#define OMPI_OMIT_MPI1_COMPAT_DECLS 0
#define OMPI_WANT_MPI_INTERFACE_WARNING 0

#include <mpi.h>

#if defined(OPEN_MPI) && !defined(MPI_IS_IN_GLOBAL_SCOPE)
/* Its predefined handles are addresses of objects, which we look up when the backend opens. */
#define OMPI_OBJECTS(X)                                                                            \
    X(ompi_mpi_comm_world)                                                                         \
    X(ompi_mpi_comm_self)                                                                          \
    X(ompi_mpi_comm_null)                                                                          \
    X(ompi_mpi_win_null)                                                                           \
    X(ompi_mpi_file_null)                                                                          \
    X(ompi_mpi_info_null)                                                                          \
    X(ompi_request_null)                                                                           \
    X(ompi_mpi_byte)                                                                               \
    X(ompi_mpi_int)                                                                                \
    X(ompi_mpi_op_min)                                                                             \
    X(ompi_mpi_op_no_op)                                                                           \
    X(ompi_mpi_errors_return)

#define OMPI_OBJECT_FIELD(name) void *name;
extern struct ompi_objects {
    OMPI_OBJECTS(OMPI_OBJECT_FIELD)
} ompi_objects;

#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)ompi_objects.global)
#endif

#endif
