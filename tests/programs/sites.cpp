// Calls whose sites are hard to name.
#include <mpi.h>

namespace solver
{
struct Grid {
    __attribute__((noinline)) int synchronize(int steps);
};

int Grid::synchronize(int steps)
{
    MPI_Barrier(MPI_COMM_WORLD); // @method
    return steps + 1;
}
} // namespace solver

static inline __attribute__((always_inline)) void inlined(int *value)
{
    MPI_Bcast(value, 1, MPI_INT, 0, MPI_COMM_WORLD); // @inlined
}

extern "C" __attribute__((noinline)) void ends_in_a_jump(int *size)
{
    MPI_Comm_size(MPI_COMM_WORLD, size); // @jump
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int value = solver::Grid().synchronize(argc);
    inlined(&value);
    ends_in_a_jump(&value);
    MPI_Finalize();
    return 0;
}
