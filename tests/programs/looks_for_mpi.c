/* Prints which names it finds, in each way that a program can look for one. With WITH_MPI it also
 * broadcasts, by the newest function that it finds. */
#include <dlfcn.h>
#include <stdio.h>

#ifdef WITH_MPI
#include <mpi.h>
#pragma weak MPI_Init
#if MPI_VERSION < 4
int MPI_Bcast_c(void *, MPI_Count, MPI_Datatype, int, MPI_Comm);
#endif
#else
int MPI_Init(int *, char ***) __attribute__((weak));
int MPI_Bcast_c(void);
#endif
#pragma weak MPI_Bcast_c
void mpi_barrier_(int *, int *) __attribute__((weak));

static void look(const char *name, void *weakly)
{
    void *anywhere = dlsym(RTLD_DEFAULT, name);
    int has_error = dlerror() != NULL;
    void *after = dlsym(RTLD_NEXT, name);
    printf("%s: weak %d, default %d, error %d, next %d, all the same %d\n", name, weakly != NULL,
           anywhere != NULL, has_error, after != NULL, weakly == anywhere && anywhere == after);
    Dl_info info;
    if (anywhere && dladdr(anywhere, &info))
        printf("in %s, which has it: %d\n", info.dli_fname,
               dlsym(dlopen(info.dli_fname, RTLD_LAZY), info.dli_sname) != NULL &&
                   info.dli_saddr == anywhere);
}

int main(void)
{
    int rank = 0;
#ifdef WITH_MPI
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int value = rank == 0 ? 42 : 0;
    if (MPI_Bcast_c)
        MPI_Bcast_c(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    else
        MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Finalize();
    if (value != 42)
        return 1;
#endif
    if (rank == 0) {
        look("MPI_Init", (void *)MPI_Init);
        look("MPI_Bcast_c", (void *)MPI_Bcast_c);
        look("mpi_barrier_", (void *)mpi_barrier_);
    }
    return 0;
}
