/* The outcomes of commands. They have the numbers, names and messages of CUDA's errors, which programs compare and
 * print. */
#pragma once

#include <stdint.h>

/* The release of CUDA whose numbers these are, as cudaDriverGetVersion gives it. */
enum { DRIVER_VERSION = 13000 };

/* X(name, number, CUDA's name after "cuda", message) */
#define STATUSES(X)                                                                                                   \
    X(OK, 0, Success, "no error")                                                                                     \
    X(INVALID_VALUE, 1, ErrorInvalidValue, "invalid argument")                                                        \
    X(OUT_OF_MEMORY, 2, ErrorMemoryAllocation, "out of memory")                                                       \
    X(NOT_INITIALISED, 3, ErrorInitializationError, "initialization error")                                           \
    X(UNLOADING, 4, ErrorCudartUnloading, "driver shutting down")                                                     \
    X(INVALID_CONFIGURATION, 9, ErrorInvalidConfiguration, "invalid configuration argument")                          \
    X(INVALID_PITCH, 12, ErrorInvalidPitchValue, "invalid pitch argument")                                            \
    X(INVALID_SYMBOL, 13, ErrorInvalidSymbol, "invalid device symbol")                                                \
    X(INVALID_DEVICE_POINTER, 17, ErrorInvalidDevicePointer, "invalid device pointer")                                \
    X(INVALID_DIRECTION, 21, ErrorInvalidMemcpyDirection, "invalid copy direction for memcpy")                        \
    X(INSUFFICIENT_DRIVER, 35, ErrorInsufficientDriver,                                                               \
      "CUDA driver version is insufficient for CUDA runtime version")                                                 \
    X(DEVICE_UNAVAILABLE, 46, ErrorDevicesUnavailable, "CUDA-capable device(s) is/are busy or unavailable")           \
    X(MISSING_CONFIGURATION, 52, ErrorMissingConfiguration, "__global__ function call is not configured")             \
    X(INVALID_FUNCTION, 98, ErrorInvalidDeviceFunction, "invalid device function")                                    \
    X(NO_DEVICE, 100, ErrorNoDevice, "no CUDA-capable device is detected")                                            \
    X(INVALID_DEVICE, 101, ErrorInvalidDevice, "invalid device ordinal")                                              \
    X(INVALID_IMAGE, 200, ErrorInvalidKernelImage, "device kernel image is invalid")                                  \
    X(NO_IMAGE, 209, ErrorNoKernelImageForDevice, "no kernel image is available for execution on the device")         \
    X(UNSUPPORTED_LIMIT, 215, ErrorUnsupportedLimit, "limit is not supported on this architecture")                   \
    X(INVALID_PTX, 218, ErrorInvalidPtx, "a PTX JIT compilation failed")                                              \
    X(INVALID_HANDLE, 400, ErrorInvalidResourceHandle, "invalid resource handle")                                     \
    X(NOT_FOUND, 500, ErrorSymbolNotFound, "named symbol not found")                                                  \
    X(NOT_READY, 600, ErrorNotReady, "device not ready")                                                              \
    X(ILLEGAL_ADDRESS, 700, ErrorIllegalAddress, "an illegal memory access was encountered")                          \
    X(OUT_OF_RESOURCES, 701, ErrorLaunchOutOfResources, "too many resources requested for launch")                    \
    X(TIMEOUT, 702, ErrorLaunchTimeout, "the launch timed out and was terminated")                                    \
    X(ASSERT, 710, ErrorAssert, "device-side assert triggered")                                                       \
    X(ALREADY_REGISTERED, 712, ErrorHostMemoryAlreadyRegistered,                                                      \
      "part or all of the requested memory range is already mapped")                                                  \
    X(NOT_REGISTERED, 713, ErrorHostMemoryNotRegistered, "pointer does not correspond to a registered memory region") \
    X(STACK, 714, ErrorHardwareStackError, "hardware stack error")                                                    \
    X(ILLEGAL_INSTRUCTION, 715, ErrorIllegalInstruction, "an illegal instruction was encountered")                    \
    X(MISALIGNED, 716, ErrorMisalignedAddress, "misaligned address")                                                  \
    X(ADDRESS_SPACE, 717, ErrorInvalidAddressSpace, "operation not supported on global/shared address space")         \
    X(INVALID_PC, 718, ErrorInvalidPc, "invalid program counter")                                                     \
    X(LAUNCH_FAILURE, 719, ErrorLaunchFailure, "unspecified launch failure")                                          \
    X(GRID_TOO_LARGE, 720, ErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch")                   \
    X(NOT_PERMITTED, 800, ErrorNotPermitted, "operation not permitted")                                               \
    X(NOT_SUPPORTED, 801, ErrorNotSupported, "operation not supported")                                               \
    X(UNKNOWN, 999, ErrorUnknown, "unknown error")

enum status {
#define X(name, number, ...) STATUS_##name = (number),
    STATUSES(X)
#undef X
};
