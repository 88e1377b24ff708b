#include "mpi-wrappers/backend/ignored_statuses.h"

#include <dlfcn.h>

type_MPI_Waitall *wait_all_quietly;

#ifdef OPEN_MPI

/* What MPI_Waitall itself is made of, in Open MPI 4 and 5. */
static int (*wait_for_requests)(size_t count, MPI_Request *, MPI_Status *);
static int (*raise_request_error)(int count, MPI_Request *, const char *function);

static int wait_without_raising(int count, MPI_Request requests[], MPI_Status *statuses)
{
    for (int i = 0; i < count; i++)
        if (!requests[i]) /* MPI has its own way to refuse that */
            return PMPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    return wait_for_requests((size_t)count, requests, statuses) ? MPI_ERR_IN_STATUS : MPI_SUCCESS;
}

void ignored_statuses_prepare(void *library)
{
    enum { WAIT_ALL_PLACE = 6 };
    void *const *in_use = dlsym(library, "ompi_request_functions");
    void *usual = dlsym(library, "ompi_request_default_wait_all");
    bool is_version_5 = mpi_functions[NUMBER_MPI_Session_init];
    wait_for_requests = (__typeof__(wait_for_requests))usual;
    raise_request_error =
        (__typeof__(raise_request_error))dlsym(library, "ompi_errhandler_request_invoke");
    if (is_version_5 && raise_request_error && in_use && in_use[WAIT_ALL_PLACE] == usual)
        wait_all_quietly = wait_without_raising;
    dlerror();
}

static bool any_is_pending(int count, const MPI_Status statuses[])
{
    for (int i = 0; i < count; i++)
        if (statuses[i].MPI_ERROR == MPI_ERR_PENDING)
            return true;
    return false;
}

int ignored_statuses_make_up(int count, MPI_Request requests[], MPI_Status statuses[], int result,
                             bool was_quiet)
{
    /* Version 5 objects only if it has to leave a request pending. The failed ones are still there
     * for it to look at. */
    if (was_quiet && !any_is_pending(count, statuses))
        return PMPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    /* Version 4 passes over a persistent request's error only when it has a status to put it in. */
    if ((was_quiet || result == MPI_SUCCESS) && raise_request_error) {
        raise_request_error(count, requests, "MPI_Waitall");
        return MPI_ERR_IN_STATUS;
    }
    return result;
}

#else

static bool ends_later_requests;

/* MPICH changed this in its first release for MPI 4.1, which brought that function. */
void ignored_statuses_prepare(void *library)
{
    ends_later_requests = dlsym(library, "PMPI_Status_get_source");
    dlerror();
}

int ignored_statuses_make_up(int count, MPI_Request requests[], MPI_Status statuses[], int result,
                             bool was_quiet)
{
    (void)was_quiet;
    for (int i = 0; i < count && ends_later_requests; i++) {
        int is_done = 0;
        if (error_class(statuses[i].MPI_ERROR) != MPI_ERR_PENDING)
            continue;
        int error = PMPI_Test(&requests[i], &is_done, &statuses[i]);
        if (is_done || error != MPI_SUCCESS)
            statuses[i].MPI_ERROR = error;
    }
    return result;
}

#endif
