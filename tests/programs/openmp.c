/* Known OpenMP constructs, on two threads. */
#include "scenario.h"

#include <omp.h>

static void sharing(void)
{
    int sum = 0, order = 0, singles = 0;
    for (int round = 0; round < 3; round++) {
#pragma omp parallel num_threads(2)
        {
#pragma omp for schedule(dynamic)
            for (int i = 0; i < 10; i++) {
#pragma omp critical
                sum += i;
            }
#pragma omp for ordered schedule(dynamic) nowait
            for (int i = 0; i < 4; i++) {
#pragma omp ordered
                order = order * 4 % 1000 + i;
            }
#pragma omp sections nowait
            {
#pragma omp section
                usleep(100);
#pragma omp section
                usleep(200);
            }
#pragma omp single nowait
            singles++;
        }
    }
    CHECK(sum == 135 && singles == 3 && order > 0);
}

static void imbalance(void)
{
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 1)
            usleep(200000);
#pragma omp barrier
        usleep(1);
    }
    usleep(300000);
}

static void copying(void)
{
#pragma omp parallel num_threads(2)
    {
        int value = 0;
#pragma omp single copyprivate(value)
        value = usleep(100000) + 3;
        CHECK(value == 3);
    }
}

static void syncing(void)
{
#pragma omp parallel num_threads(2)
    CHECK(fsync(-1) == -1);
}

static int fibonacci(int n)
{
    int left, right;
    if (n < 2)
        return n;
#pragma omp task shared(left)
    left = fibonacci(n - 1);
#pragma omp task shared(right)
    right = fibonacci(n - 2);
#pragma omp taskwait
    return left + right;
}

static void tasks(void)
{
    int result = 0, squares[8];
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        result = fibonacci(6);
#pragma omp taskloop num_tasks(4) shared(squares)
        for (int i = 0; i < 8; i++)
            squares[i] = i * i;
    }
    CHECK(result == 8 && squares[7] == 49);
}

static void locks(void)
{
    omp_lock_t lock;
    omp_nest_lock_t nested;
    omp_init_lock(&lock);
    omp_init_nest_lock(&nested);
#pragma omp parallel num_threads(2)
    for (int i = 0; i < 5; i++) {
        omp_set_lock(&lock);
        omp_unset_lock(&lock);
    }
    omp_set_nest_lock(&nested);
    omp_set_nest_lock(&nested);
    omp_unset_nest_lock(&nested);
    omp_unset_nest_lock(&nested);
    CHECK(omp_test_lock(&lock) && !omp_test_lock(&lock));
    omp_unset_lock(&lock);
}

int main(int argc, char **argv)
{
    static const struct scenario list[] = {SCENARIO(sharing),
                                           SCENARIO(imbalance),
                                           SCENARIO(copying),
                                           SCENARIO(syncing),
                                           SCENARIO(tasks),
                                           SCENARIO(locks),
                                           {0}};
    return run_scenario(argc, argv, list, MPI_THREAD_FUNNELED);
}
