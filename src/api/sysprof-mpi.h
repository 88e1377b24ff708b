/* Puts a program's own regions, marks and counters in its sysprof trace, and steers the recording.
 *
 *     sysprof_region_begin("solve");
 *     sysprof_counter("residual", residual);
 *     sysprof_region_end("solve");
 *
 * There is nothing to link, apart from -ldl before glibc 2.34. Without the tracer the calls do
 * nothing. Any thread may make them, also before MPI_Init and after MPI_Finalize. */
#ifndef SYSPROF_MPI_H
#define SYSPROF_MPI_H

#include <dlfcn.h>

/* Looks the tracer's function up once. Its own variable's address stands for none. */
#define SYSPROF_CALL_(symbol, parameters, arguments)                                               \
    static void *known;                                                                            \
    void *function = __atomic_load_n(&known, __ATOMIC_RELAXED);                                    \
    if (!function) {                                                                               \
        function = dlsym(0, "sysprof_mpi_" symbol);                                                \
        function = function ? function : (void *)&known;                                           \
        __atomic_store_n(&known, function, __ATOMIC_RELAXED);                                      \
    }                                                                                              \
    if (function != (void *)&known)                                                                \
    (__extension__(void(*) parameters) function) arguments

#define SYSPROF_API_ static __inline__ __attribute__((no_instrument_function)) void

/* A region ends on the thread that began it. Regions may nest and overlap. */
SYSPROF_API_ sysprof_region_begin(const char *name)
{
    SYSPROF_CALL_("region_begin", (const char *), (name));
}

SYSPROF_API_ sysprof_region_end(const char *name)
{
    SYSPROF_CALL_("region_end", (const char *), (name));
}

/* A moment on the calling thread, without or with a value. */
SYSPROF_API_ sysprof_mark(const char *name)
{
    SYSPROF_CALL_("mark", (const char *), (name));
}

SYSPROF_API_ sysprof_mark_value(const char *name, double value)
{
    SYSPROF_CALL_("mark_value", (const char *, double), (name, value));
}

/* One sample of a metric of the rank's own. */
SYSPROF_API_ sysprof_counter(const char *name, double value)
{
    SYSPROF_CALL_("counter", (const char *, double), (name, value));
}

/* The whole rank stops recording calls, regions, marks and stacks, until it resumes. */
SYSPROF_API_ sysprof_pause(void)
{
    SYSPROF_CALL_("pause", (void), ());
}

SYSPROF_API_ sysprof_resume(void)
{
    SYSPROF_CALL_("resume", (void), ());
}

/* The calling thread goes on to its next set of CPU counters. */
SYSPROF_API_ sysprof_next_counter_set(void)
{
    SYSPROF_CALL_("next_counter_set", (void), ());
}

#undef SYSPROF_API_
#undef SYSPROF_CALL_

#endif
