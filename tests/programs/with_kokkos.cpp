#include <Kokkos_Core.hpp>
#include <mpi.h>

struct Fill {
    void operator()(int) const
    {
    }
};

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    Kokkos::initialize(argc, argv);
    int sum = 0;
    Kokkos::Profiling::pushRegion("solve");
    for (int i = 0; i < 3; i++)
        Kokkos::parallel_for("axpy", 10, [](int) {});
    Kokkos::parallel_reduce(
        "dot", 10, [](int i, int &part) { part += i; }, sum);
    Kokkos::Profiling::popRegion();
    Kokkos::parallel_for(10, Fill());
    Kokkos::Profiling::markEvent("converged");
    Kokkos::finalize();
    MPI_Finalize();
    return sum != 45;
}
