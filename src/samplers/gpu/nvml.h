/* What the driver's management library says of each GPU. It needs no privilege. */
#ifndef SYSPROF_SAMPLERS_GPU_NVML_H
#define SYSPROF_SAMPLERS_GPU_NVML_H

#include "samplers/gpu/driver.h"
#include "samplers/gpu/sink.h"

/* Reads them until the sink says to stop, or gpu@nvml-duration is over. */
void nvml_sample(const gpu_vec *gpus, const struct settings *settings, const struct gpu_sink *sink);

#endif
