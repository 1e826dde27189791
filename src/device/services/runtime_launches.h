/* The device runtime's launches. A <<<...>>> in a kernel asks for a parameter buffer, fills it, and launches it. */
#pragma once

#include "device/services/runtime_caller.h"

/* Handles cudaGetParameterBuffer(alignment, size). */
runtime_handler runtime_get_buffer;

/* Handles cudaGetParameterBufferV2(function, grid, block, sharedBytes). */
runtime_handler runtime_get_buffer_v2;

/* Handles cudaLaunchDevice(function, buffer, grid, block, sharedBytes, stream). */
runtime_handler runtime_launch;

/* Handles cudaLaunchDeviceV2(buffer, stream). */
runtime_handler runtime_launch_v2;
