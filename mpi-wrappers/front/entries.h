/* The tables behind the exported entry points. They are generated from functions.ini. */
#ifndef SYSPROF_FRONT_ENTRIES_H
#define SYSPROF_FRONT_ENTRIES_H

#include "runtime/recorder.h"

enum entry_kind { ENTRY_C, ENTRY_PROFILING, ENTRY_FORTRAN };

/* No pointers, so that loading the library relocates nothing here. */
struct entry_point {
    char name[52];
    uint8_t kind;
    bool has_details; /* its wrapper records more than the time */
    uint16_t function;
};

struct shim_target {
    void *_Atomic next;
    _Atomic uint32_t family; /* 0 until a call has been seen to reach a C wrapper */
};

extern const uint32_t function_count;
extern const struct entry_point entry_points[];
extern void *_Atomic entry_targets[];
extern struct shim_target shim_targets[];
extern struct traced_function bare_functions[]; /* for calls that no C wrapper sees */

/* Called by a stub that has no target yet. Returns where to jump. */
void *entry_bind(uint32_t index);

/* A target for any entry: stores the entry's index, then jumps to shim_call. */
void shim_entry(void);

/* The same for a Fortran entry whose calls reach C. Without a note, it jumps to shim_plain_call. */
void shim_proven_entry(void);

/* For a library that has started MPI without calling MPI_Init. */
void entries_adopt_started_mpi(void) EXPORTED(entries_adopt_started_mpi);

#endif
