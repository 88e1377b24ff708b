/* A rank's sources of GPU data. */
#ifndef SYSPROF_SAMPLERS_GPU_SAMPLERS_H
#define SYSPROF_SAMPLERS_GPU_SAMPLERS_H

#include "samplers/sampler.h"

/* Takes what its gpu-sampler process has read. */
extern const struct sampler gpu_sampler;

/* Loads the module that records kernels and copies, and has it hand them over. */
extern const struct sampler cuda_sampler;

#endif
