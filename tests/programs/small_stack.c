/* All of MPI on a thread with little stack. */
#include <mpi.h>
#include <pthread.h>

static void *run(void *unused)
{
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    return pthread_create(&thread, &attributes, run, NULL) || pthread_join(thread, NULL);
}
