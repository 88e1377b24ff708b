/* Compiled as strict ISO C, where signal is another function of libc's. */
#include <mpi.h>
#include <signal.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    if (signal(SIGTERM, signal(SIGTERM, SIG_IGN)) != SIG_IGN || signal(SIGTERM, SIG_DFL) != SIG_DFL)
        return 1;
    return raise(SIGTERM);
}
