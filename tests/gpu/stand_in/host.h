/* What the stand-in knows of the calls that it passes on. */
#ifndef SYSPROF_TESTS_GPU_STAND_IN_HOST_H
#define SYSPROF_TESTS_GPU_STAND_IN_HOST_H

#include <cupti.h>
#include <cupti_profiler_host.h>
#include <stdbool.h>

#define AVAILABILITY "every counter"

/* And not made with the library below it. */
bool image_is_cuptis(const uint8_t *image, size_t size);

#endif
