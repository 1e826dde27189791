/* The outcomes of commands. They have the numbers, names and messages of CUDA's errors, which programs compare and
 * print. */
#pragma once

#include <stdint.h>

/* The release of CUDA whose numbers these are, as cudaDriverGetVersion gives it. */
enum { DRIVER_VERSION = 13000 };

/* X(name, number, the runtime's name after "cuda", the driver's after "CUDA_" if it has one, message) */
#define STATUSES(X)                                                                                                   \
    X(OK, 0, Success, "SUCCESS", "no error")                                                                          \
    X(INVALID_VALUE, 1, ErrorInvalidValue, "ERROR_INVALID_VALUE", "invalid argument")                                 \
    X(OUT_OF_MEMORY, 2, ErrorMemoryAllocation, "ERROR_OUT_OF_MEMORY", "out of memory")                                \
    X(NOT_INITIALISED, 3, ErrorInitializationError, "ERROR_NOT_INITIALIZED", "initialization error")                  \
    X(UNLOADING, 4, ErrorCudartUnloading, "ERROR_DEINITIALIZED", "driver shutting down")                              \
    X(INVALID_CONFIGURATION, 9, ErrorInvalidConfiguration, "", "invalid configuration argument")                      \
    X(INVALID_PITCH, 12, ErrorInvalidPitchValue, "", "invalid pitch argument")                                        \
    X(INVALID_SYMBOL, 13, ErrorInvalidSymbol, "", "invalid device symbol")                                            \
    X(INVALID_DEVICE_POINTER, 17, ErrorInvalidDevicePointer, "", "invalid device pointer")                            \
    X(INVALID_CHANNELS, 20, ErrorInvalidChannelDescriptor, "", "invalid channel descriptor")                          \
    X(INVALID_DIRECTION, 21, ErrorInvalidMemcpyDirection, "", "invalid copy direction for memcpy")                    \
    X(INVALID_FILTER, 26, ErrorInvalidFilterSetting, "", "linear filtering not supported for non-float type")         \
    X(INVALID_NORMALIZATION, 27, ErrorInvalidNormSetting, "", "read as normalized float not supported for data type") \
    X(INSUFFICIENT_DRIVER, 35, ErrorInsufficientDriver, "",                                                           \
      "CUDA driver version is insufficient for CUDA runtime version")                                                 \
    X(DEVICE_UNAVAILABLE, 46, ErrorDevicesUnavailable, "ERROR_DEVICE_UNAVAILABLE",                                    \
      "CUDA-capable device(s) is/are busy or unavailable")                                                            \
    X(MISSING_CONFIGURATION, 52, ErrorMissingConfiguration, "", "__global__ function call is not configured")         \
    X(TOO_MANY_LAUNCHES, 69, ErrorLaunchPendingCountExceeded, "",                                                     \
      "launch failed because launch would exceed cudaLimitDevRuntimePendingLaunchCount")                              \
    X(INVALID_FUNCTION, 98, ErrorInvalidDeviceFunction, "", "invalid device function")                                \
    X(NO_DEVICE, 100, ErrorNoDevice, "ERROR_NO_DEVICE", "no CUDA-capable device is detected")                         \
    X(INVALID_DEVICE, 101, ErrorInvalidDevice, "ERROR_INVALID_DEVICE", "invalid device ordinal")                      \
    X(INVALID_IMAGE, 200, ErrorInvalidKernelImage, "ERROR_INVALID_IMAGE", "device kernel image is invalid")           \
    X(INVALID_CONTEXT, 201, ErrorDeviceUninitialized, "ERROR_INVALID_CONTEXT", "invalid device context")              \
    X(NO_IMAGE, 209, ErrorNoKernelImageForDevice, "ERROR_NO_BINARY_FOR_GPU",                                          \
      "no kernel image is available for execution on the device")                                                     \
    X(UNSUPPORTED_LIMIT, 215, ErrorUnsupportedLimit, "ERROR_UNSUPPORTED_LIMIT",                                       \
      "limit is not supported on this architecture")                                                                  \
    X(INVALID_PTX, 218, ErrorInvalidPtx, "ERROR_INVALID_PTX", "a PTX JIT compilation failed")                         \
    X(FILE_NOT_FOUND, 301, ErrorFileNotFound, "ERROR_FILE_NOT_FOUND", "file not found")                               \
    X(OPERATING_SYSTEM, 304, ErrorOperatingSystem, "ERROR_OPERATING_SYSTEM",                                          \
      "OS call failed or operation not supported on this OS")                                                         \
    X(INVALID_HANDLE, 400, ErrorInvalidResourceHandle, "ERROR_INVALID_HANDLE", "invalid resource handle")             \
    X(ILLEGAL_STATE, 401, ErrorIllegalState, "ERROR_ILLEGAL_STATE",                                                   \
      "the operation cannot be performed in the present state")                                                       \
    X(LOSSY_QUERY, 402, ErrorLossyQuery, "ERROR_LOSSY_QUERY", "attempted introspection would be semantically lossy")  \
    X(NOT_FOUND, 500, ErrorSymbolNotFound, "ERROR_NOT_FOUND", "named symbol not found")                               \
    X(NOT_READY, 600, ErrorNotReady, "ERROR_NOT_READY", "device not ready")                                           \
    X(ILLEGAL_ADDRESS, 700, ErrorIllegalAddress, "ERROR_ILLEGAL_ADDRESS", "an illegal memory access was encountered") \
    X(OUT_OF_RESOURCES, 701, ErrorLaunchOutOfResources, "ERROR_LAUNCH_OUT_OF_RESOURCES",                              \
      "too many resources requested for launch")                                                                      \
    X(TIMEOUT, 702, ErrorLaunchTimeout, "ERROR_LAUNCH_TIMEOUT", "the launch timed out and was terminated")            \
    X(NO_PEER_ACCESS, 705, ErrorPeerAccessNotEnabled, "ERROR_PEER_ACCESS_NOT_ENABLED",                                \
      "peer access has not been enabled")                                                                             \
    X(CONTEXT_DESTROYED, 709, ErrorContextIsDestroyed, "ERROR_CONTEXT_IS_DESTROYED", "context is destroyed")          \
    X(ASSERT, 710, ErrorAssert, "ERROR_ASSERT", "device-side assert triggered")                                       \
    X(ALREADY_REGISTERED, 712, ErrorHostMemoryAlreadyRegistered, "ERROR_HOST_MEMORY_ALREADY_REGISTERED",              \
      "part or all of the requested memory range is already mapped")                                                  \
    X(NOT_REGISTERED, 713, ErrorHostMemoryNotRegistered, "ERROR_HOST_MEMORY_NOT_REGISTERED",                          \
      "pointer does not correspond to a registered memory region")                                                    \
    X(STACK, 714, ErrorHardwareStackError, "ERROR_HARDWARE_STACK_ERROR", "hardware stack error")                      \
    X(ILLEGAL_INSTRUCTION, 715, ErrorIllegalInstruction, "ERROR_ILLEGAL_INSTRUCTION",                                 \
      "an illegal instruction was encountered")                                                                       \
    X(MISALIGNED, 716, ErrorMisalignedAddress, "ERROR_MISALIGNED_ADDRESS", "misaligned address")                      \
    X(ADDRESS_SPACE, 717, ErrorInvalidAddressSpace, "ERROR_INVALID_ADDRESS_SPACE",                                    \
      "operation not supported on global/shared address space")                                                       \
    X(INVALID_PC, 718, ErrorInvalidPc, "ERROR_INVALID_PC", "invalid program counter")                                 \
    X(LAUNCH_FAILURE, 719, ErrorLaunchFailure, "ERROR_LAUNCH_FAILED", "unspecified launch failure")                   \
    X(GRID_TOO_LARGE, 720, ErrorCooperativeLaunchTooLarge, "ERROR_COOPERATIVE_LAUNCH_TOO_LARGE",                      \
      "too many blocks in cooperative launch")                                                                        \
    X(NOT_PERMITTED, 800, ErrorNotPermitted, "ERROR_NOT_PERMITTED", "operation not permitted")                        \
    X(NOT_SUPPORTED, 801, ErrorNotSupported, "ERROR_NOT_SUPPORTED", "operation not supported")                        \
    X(CAPTURE_FORBIDS, 900, ErrorStreamCaptureUnsupported, "ERROR_STREAM_CAPTURE_UNSUPPORTED",                        \
      "operation not permitted when stream is capturing")                                                             \
    X(CAPTURE_INVALIDATED, 901, ErrorStreamCaptureInvalidated, "ERROR_STREAM_CAPTURE_INVALIDATED",                    \
      "operation failed due to a previous error during capture")                                                      \
    X(CAPTURE_MERGE, 902, ErrorStreamCaptureMerge, "ERROR_STREAM_CAPTURE_MERGE",                                      \
      "operation would result in a merge of separate capture sequences")                                              \
    X(CAPTURE_UNMATCHED, 903, ErrorStreamCaptureUnmatched, "ERROR_STREAM_CAPTURE_UNMATCHED",                          \
      "capture was not ended in the same stream as it began")                                                         \
    X(CAPTURE_UNJOINED, 904, ErrorStreamCaptureUnjoined, "ERROR_STREAM_CAPTURE_UNJOINED",                             \
      "capturing stream has unjoined work")                                                                           \
    X(CAPTURE_ISOLATION, 905, ErrorStreamCaptureIsolation, "ERROR_STREAM_CAPTURE_ISOLATION",                          \
      "dependency created on uncaptured work in another stream")                                                      \
    X(CAPTURE_IMPLICIT, 906, ErrorStreamCaptureImplicit, "ERROR_STREAM_CAPTURE_IMPLICIT",                             \
      "operation would make the legacy stream depend on a capturing blocking stream")                                 \
    X(CAPTURED_EVENT, 907, ErrorCapturedEvent, "ERROR_CAPTURED_EVENT",                                                \
      "operation not permitted on an event last recorded in a capturing stream")                                      \
    X(CAPTURE_WRONG_THREAD, 908, ErrorStreamCaptureWrongThread, "ERROR_STREAM_CAPTURE_WRONG_THREAD",                  \
      "attempt to terminate a thread-local capture sequence from another thread")                                     \
    X(GRAPH_UPDATE_FAILED, 910, ErrorGraphExecUpdateFailure, "ERROR_GRAPH_EXEC_UPDATE_FAILURE",                       \
      "the graph update was not performed because it included changes which violated "                                \
      "constraints specific to instantiated graph update")                                                            \
    X(INVALID_CLUSTER, 912, ErrorInvalidClusterSize, "ERROR_INVALID_CLUSTER_SIZE",                                    \
      "a kernel launch error has occurred due to cluster misconfiguration")                                           \
    X(UNKNOWN, 999, ErrorUnknown, "ERROR_UNKNOWN", "unknown error")

enum status {
#define X(name, number, ...) STATUS_##name = (number),
    STATUSES(X)
#undef X
};

/* What CUDA's two APIs call a status, and how they describe it. */
struct status_words {
    const char *runtime_name, *driver_name, *message;
};

/* Returns the names and the message of a status, even an unknown one. `driver_name` is null if the driver API lacks
 * it. */
struct status_words status_words(enum status status);
