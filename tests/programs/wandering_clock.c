/* Preloaded, it spoils the monotonic clock in the way that WANDER names: "swings" by 100 us either
 * way, twice a second; "jumps" by 1 ms every 300 ms; or "drifts" by 100 ppm. WALL_AHEAD is seconds
 * to add to the wall clock. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static long error_ns(const char *way, long ns)
{
    static long start_ns;
    start_ns = start_ns ? start_ns : ns;
    if (strcmp(way, "swings") == 0)
        return (long)(1e5 * sin((double)(ns % 500000000) * 4e-9 * M_PI));
    return strcmp(way, "jumps") == 0 ? ns / 300000000 * 1000000 : (ns - start_ns) / 10000;
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    static int (*next)(clockid_t, struct timespec *);
    static const char *way, *wall_ahead;
    if (!next) {
        way = getenv("WANDER");
        wall_ahead = getenv("WALL_AHEAD");
        next = (int (*)(clockid_t, struct timespec *))dlsym(RTLD_NEXT, "clock_gettime");
    }
    int result = next(clock, now);
    if (result == 0 && clock == CLOCK_REALTIME && wall_ahead)
        now->tv_sec += strtol(wall_ahead, NULL, 10);
    if (result != 0 || clock != CLOCK_MONOTONIC || !way)
        return result;
    long ns = now->tv_sec * 1000000000L + now->tv_nsec;
    ns += error_ns(way, ns);
    *now = (struct timespec){ns / 1000000000, ns % 1000000000};
    return 0;
}
