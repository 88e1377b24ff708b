#include <shmem.h>
#include <stdio.h>

int main(void)
{
    static long counter;
    static double number;
    char local[1000] = "hello";
    shmem_init();
    int other = 1 - shmem_my_pe();
    char *remote = shmem_malloc(sizeof local);
    shmem_putmem(remote, local, sizeof local, other);
    shmem_double_p(&number, 2.5, other);
    shmem_long_atomic_add(&counter, 5, other);
    shmem_barrier_all();
    shmem_int_get((int *)local, (int *)remote, 10, other);
    printf("%s %.1f %ld\n", local, shmem_double_g(&number, other), counter);
    shmem_free(remote);
    shmem_finalize();
    return 0;
}
