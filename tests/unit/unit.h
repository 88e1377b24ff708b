#ifndef UNIT_H
#define UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* we have a function of that name */

#include "base/hash.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* The same numbers on every run. */
static inline uint64_t next_random(void)
{
    static uint64_t count;
    return hash_add(1, ++count);
}

#endif
