/* Names a program's own regions in its sysprof trace, and steers its counters.
 *
 *     sysprof_region_begin("solve");
 *     ...
 *     sysprof_region_end("solve");
 *
 * There is nothing to link, apart from -ldl before glibc 2.34. Without the tracer the calls do
 * nothing. A region ends on the thread that began it, and regions may nest. */
#ifndef SYSPROF_MPI_H
#define SYSPROF_MPI_H

#include <dlfcn.h>

typedef void sysprof_region_function(const char *name);

static inline void sysprof_do_nothing(const char *name)
{
    (void)name;
}

static inline void sysprof_call(sysprof_region_function **known, const char *symbol,
                                const char *name)
{
    sysprof_region_function *function = __atomic_load_n(known, __ATOMIC_RELAXED);
    if (!function) {
        function = __extension__(sysprof_region_function *) dlsym(0, symbol);
        function = function ? function : sysprof_do_nothing;
        __atomic_store_n(known, function, __ATOMIC_RELAXED);
    }
    function(name);
}

static inline void sysprof_region_begin(const char *name)
{
    static sysprof_region_function *known;
    sysprof_call(&known, "sysprof_mpi_region_begin", name);
}

static inline void sysprof_region_end(const char *name)
{
    static sysprof_region_function *known;
    sysprof_call(&known, "sysprof_mpi_region_end", name);
}

/* The calling thread goes on to its next set of CPU counters. */
static inline void sysprof_next_counter_set(void)
{
    static sysprof_region_function *known;
    sysprof_call(&known, "sysprof_mpi_next_counter_set", "");
}

#endif
