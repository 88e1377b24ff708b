#include <mpi.h>
#include <new>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    static char *volatile block;
    static volatile std::size_t too_much = std::size_t(1) << 60;
    block = new char[20000]; // @new
    delete[] block;
    int status = 1;
    try {
        block = new char[too_much];
    } catch (const std::bad_alloc &) {
        status = 0;
    }
    block = new char[30000];
    delete[] block;
    MPI_Finalize();
    return status;
}
