/* Puts our entry points in the place of an MPI's functions, as its libraries are loaded.
 *
 * The preloaded library exports no name of MPI's. It changes the addresses in the MPI's own symbol
 * table instead. So a name resolves exactly where it does untraced, and however it is looked up (a
 * weak reference, dlsym on any handle, RTLD_DEEPBIND) it leads to our entry point. */
#ifndef SYSPROF_FRONT_TAKEOVER_H
#define SYSPROF_FRONT_TAKEOVER_H

#include <stdbool.h>

enum provider_kind {
    PROVIDER_NONE,
    PROVIDER_MPI,     /* the C library */
    PROVIDER_FORTRAN, /* its Fortran bindings */
    PROVIDER_TOOL,    /* a library that wraps MPI's functions through PMPI */
};

/* What kind of library holds `address`, among those whose functions were taken over. */
enum provider_kind takeover_provider_of(const void *address);

struct mpi_family {
    const char *mark; /* a symbol that only its libraries define */
    const char *backend, *title, *option;
};

/* Of the MPI that was taken over. NULL if its ABI is unknown. */
const struct mpi_family *takeover_family(void);

#endif
