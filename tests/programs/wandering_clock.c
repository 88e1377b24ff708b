/* Preloaded, it makes the monotonic clock swing by 100 us either way, twice a second, or with JUMPS
 * set, leap by 1 ms every 300 ms. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
    static int (*next)(clockid_t, struct timespec *);
    static int jumps;
    if (!next) {
        jumps = getenv("JUMPS") != NULL;
        next = (int (*)(clockid_t, struct timespec *))dlsym(RTLD_NEXT, "clock_gettime");
    }
    int result = next(clock, now);
    if (result != 0 || clock != CLOCK_MONOTONIC)
        return result;
    long ns = now->tv_sec * 1000000000L + now->tv_nsec;
    ns += jumps ? ns / 300000000 * 1000000
                : (long)(1e5 * sin((double)(ns % 500000000) * 4e-9 * M_PI));
    *now = (struct timespec){ns / 1000000000, ns % 1000000000};
    return 0;
}
