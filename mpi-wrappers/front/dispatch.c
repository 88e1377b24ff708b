/* Binds each entry point at its first use.
 *
 * There is no lock: a thread may get here from a constructor, holding the loader's. Threads that
 * race compute the same results. */
#include "base/host.h"
#include "base/text.h"
#include "mpi-wrappers/backend.h"
#include "mpi-wrappers/front/entries.h"
#include "mpi-wrappers/front/lookup.h"
#include "probes/imports.h"
#include "runtime/extension.h"
#include "runtime/process.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

/* What MPI_ERR_OTHER is in Open MPI and in the standard ABI. Any but 0 means failure. */
enum { ERROR_OTHER = 16 };

/* In the order of testing. Version strings do not tell these apart. */
static const struct family {
    const char *mark, *backend, *title, *option;
} families[] = {
    {"ompi_mpi_comm_world", "backend-openmpi", "Open MPI", "--with-openmpi"},
    {"MPIR_Dup_fn", "backend-mpich", "MPICH", "--with-mpich"},
    {"PMPI_Abi_get_version", "backend-abi", "the standard MPI ABI", "--with-mpi-abi"},
};

static const struct backend *_Atomic backend;
static void *_Atomic mpi_library;

/* MPI may not be ready to say which rank this is, but the launcher has said. */
static void tell_once(atomic_bool *told, const char *text)
{
    if (!atomic_exchange(told, true) && host_launcher_rank() == 0)
        log_message("%s", text);
}

static const struct family *identify(void *library)
{
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        void *mark = lookup_in(library, family->mark);
        int major = 1, minor = 0;
        if (mark && text_starts_with(family->mark, "PMPI_"))
            ((int (*)(int *, int *))mark)(&major, &minor);
        if (mark && major > 0)
            return family;
    }
    return NULL;
}

static void report_no_backend(const struct family *family, const char *cause)
{
    static atomic_bool told;
    char text[2048];
    if (family)
        text_format(text, sizeof text,
                    "the application runs untraced: there is no backend for %s (%s). To build one, "
                    "configure sysprof with %s=/path/to/mpicc, then run make install",
                    family->title, cause, family->option);
    else
        text_format(text, sizeof text,
                    "the application runs untraced: there is no backend for its MPI library. To "
                    "build one, the library must have the ABI of Open MPI, MPICH or MPI 5; "
                    "configure sysprof with --with-openmpi, --with-mpich or "
                    "--with-mpi-abi=/path/to/mpicc");
    tell_once(&told, text);
}

static void report_hidden_functions(void)
{
    static atomic_bool told;
    const char *hider = NULL, *example = NULL;
    unsigned count = 0;
    bool hides_start = false;
    for (uint32_t i = 0; i < function_count; i++) {
        const char *name = entry_points[i].name, *file = lookup_hider(name);
        if (file && !count++) {
            hider = file;
            example = name;
        }
        hides_start |= file && strcmp(name, "MPI_Init") == 0;
    }
    if (!count)
        return;
    char text[PATH_MAX + 512];
    text_format(text, sizeof text,
                "%s wraps %u MPI function%s (%s%s) ahead of sysprof, so %s. Make it a shared "
                "library that comes after libsysprof-mpi.so in LD_PRELOAD",
                hider, count, count == 1 ? "" : "s", count == 1 ? "" : "such as ", example,
                hides_start ? "this job may not be traced" : "those calls are not in the trace");
    tell_once(&told, text);
    if (process_begin())
        runtime_add_note(true, text);
}

static void open_backend(void)
{
    void *init = mpi_library ? NULL : lookup_next("PMPI_Init");
    void *library = init ? lookup_library(init) : NULL;
    if (!library)
        return;
    struct failure failure = {""};
    const struct family *family = identify(library);
    const struct backend *found =
        family ? extension_load(family->backend, EXPORTED_NAME(backend), &failure) : NULL;
    if (found && found->open(library, family->title, function_count, &failure)) {
        backend = found;
        report_hidden_functions();
    } else {
        report_no_backend(family, failure.text);
    }
    mpi_library = library;
}

/* Targets for a program that found our stub by probing, where no library has the function. */
static int fail_to_call(void)
{
    return ERROR_OTHER;
}

static int answer_no(int *flag)
{
    *flag = 0;
    return 0;
}

static void *stand_in_for(const struct entry_point *entry)
{
    const char *name = entry_points[entry->function].name;
    bool asks_state = strcmp(name, "MPI_Initialized") == 0 || strcmp(name, "MPI_Finalized") == 0;
    return asks_state ? (void *)answer_no : (void *)fail_to_call;
}

/* Names such as mpi_init also belong to big-number libraries and to serial stand-ins for MPI. */
static bool is_fortran_binding(void *address)
{
    void *library = lookup_library(address);
    return library && (lookup_in(library, "pmpi_init_") || lookup_in(library, "pmpi_init_f08_") ||
                       lookup_in(library, "pmpir_init_f08_"));
}

static void report_newer_function(const char *name)
{
    static atomic_bool told;
    char text[256];
    text_format(text, sizeof text,
                "%s is newer than the MPI that sysprof was built with, so its messages and sizes "
                "are not recorded. Build sysprof with this MPI's mpicc",
                name);
    tell_once(&told, text);
    if (process_begin())
        runtime_add_note(true, text);
}

static void *choose_target(uint32_t index, void *next)
{
    const struct entry_point *entry = &entry_points[index];
    if (!backend && !mpi_library && entry->kind == ENTRY_C &&
        text_starts_with(entry->name, "MPI_Init") && strcmp(entry->name, "MPI_Initialized") != 0)
        report_no_backend(NULL, "");
    if (!backend || entry->kind == ENTRY_PROFILING ||
        (entry->kind == ENTRY_FORTRAN && !is_fortran_binding(next)))
        return next;
    if (entry->kind == ENTRY_C) {
        void *wrapper = backend->bind(entry->function, next);
        if (wrapper)
            return wrapper;
        if (entry->has_details)
            report_newer_function(entry->name);
    }
    shim_targets[index].next = next;
    return (void *)shim_entry;
}

/* A linker that finds MPI's names in our library drops an MPI whose data the program does not
 * name, which leaves those of MPICH's ABI. */
static void load_dropped_mpi(void)
{
    static atomic_bool told;
    if (mpi_library || lookup_next("PMPI_Init") || !program_needs("libsysprof-mpi.so"))
        return;
    bool is_found = dlopen("libmpi.so.12", RTLD_LAZY | RTLD_GLOBAL) ||
                    dlopen("libmpich.so.12", RTLD_LAZY | RTLD_GLOBAL);
    char text[256];
    text_format(text, sizeof text,
                "the linker left MPI out of this program, so %s. Link with -Wl,--no-as-needed "
                "before -lsysprof-mpi",
                is_found ? "the first MPICH on the library path is used" : "its MPI calls fail");
    tell_once(&told, text);
}

void *entry_bind(uint32_t index)
{
    const struct entry_point *entry = &entry_points[index];
    struct quiet quiet = quiet_begin();
    if (strcmp(entry->name, "MPI_Init") == 0 || strcmp(entry->name, "MPI_Init_thread") == 0)
        load_dropped_mpi();
    open_backend();
    /* The next definition, so that a tool preloaded after us still sees the call. */
    void *next = lookup_next(entry->name);
    void *target = next ? choose_target(index, next) : stand_in_for(entry);
    if (next) /* otherwise its library may yet be loaded */
        entry_targets[index] = target;
    quiet_end(quiet);
    return target;
}

void entries_adopt_started_mpi(void)
{
    struct quiet quiet = quiet_begin();
    open_backend();
    if (backend)
        backend->adopt_world();
    quiet_end(quiet);
}
