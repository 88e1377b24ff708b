// To be built with -finstrument-functions.
#include <mpi.h>

namespace grid
{
int smooth(int level)
{
    return level ? smooth(level - 1) + 1 : 0;
}

void diverge()
{
    throw 1;
}
} // namespace grid

extern "C" void exchange()
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void unlisted()
{
    exchange();
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int status = grid::smooth(3);
    exchange();
    unlisted();
    try {
        grid::diverge();
    } catch (int) {
        status -= 3;
    }
    MPI_Finalize();
    return status;
}
