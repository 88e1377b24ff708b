/* Its first thread ends. Another then makes the file "alone", and goes on until that is removed. */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_t first;

static void *go_on(void *unused)
{
    (void)unused;
    pthread_join(first, NULL);
    close(creat("alone", 0666));
    while (access("alone", F_OK) == 0)
        usleep(10000);
    exit(MPI_Finalize());
}

int main(void)
{
    int provided;
    pthread_t other;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    first = pthread_self();
    pthread_create(&other, NULL, go_on, NULL);
    pthread_exit(NULL);
}
