/* The floor for any tracer: wrappers that only read the cycle counter twice. */
#include <mpi.h>
#include <stdint.h>

static __thread volatile uint64_t total __attribute__((tls_model("initial-exec")));

static inline uint64_t cycles(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t count;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
    return count;
#endif
}

#define TIMED(call)                                                                                \
    uint64_t begin = cycles();                                                                     \
    int result = call;                                                                             \
    total += cycles() - begin;                                                                     \
    return result

int MPI_Send(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm)
{
    TIMED(PMPI_Send(data, count, type, peer, tag, comm));
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    TIMED(PMPI_Isend(data, count, type, peer, tag, comm, request));
}

int MPI_Irecv(void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    TIMED(PMPI_Irecv(data, count, type, peer, tag, comm, request));
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    TIMED(PMPI_Wait(request, status));
}

int MPI_Waitall(int count, MPI_Request *requests, MPI_Status *statuses)
{
    TIMED(PMPI_Waitall(count, requests, statuses));
}

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status)
{
    TIMED(PMPI_Test(request, flag, status));
}
