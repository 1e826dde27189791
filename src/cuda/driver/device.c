/* Questions about the device. There is one, numbered 0. */
#include "cuda/driver/contexts/context.h"
#include "cuda/driver/link/connection.h"
#include "cuda/driver/textures/arrays.h"

#include <stdio.h>
#include <string.h>

#undef ENTERED
#define ENTERED(body) (check_device(device) ?: (body))

#define BUS_ID "0000:00:00.0"

enum { UUID_BYTES = 16 };

/* Copies a text into the program's buffer, cut short if need be. */
static enum status give_text(char *out, int bytes, const char *text)
{
    if (out && bytes > 0)
        snprintf(out, (size_t)bytes, "%s", text);
    return require(out && bytes > 0);
}

static enum status give_uuid(char *uuid)
{
    static const char bytes[UUID_BYTES + 1] = "heddle-simulator";
    if (!uuid)
        return STATUS_INVALID_VALUE;
    memcpy(uuid, bytes, UUID_BYTES);
    return STATUS_OK;
}

static int attribute_of(unsigned attribute)
{
    return (int)device_attribute(connection_device(), attribute);
}

EXPORT enum status cuDeviceGetCount(int *count)
{
    enum status status = check_device(0);
    return SET_OUTPUT(count, status == STATUS_OK) ?: status;
}

EXPORT enum status cuDeviceGetByPCIBusId(int *device, const char *id)
{
    bool matches = id && strspn(id, "0:.") == strlen(id) && strchr(id, ':');
    RETURN_IF_ERROR(require(id));
    RETURN_IF_ERROR(check_device(!matches));
    return SET_OUTPUT(device, 0);
}

ENTRY(cuDeviceGet, (int *handle, int device), SET_OUTPUT(handle, device))
ENTRY(cuDeviceGetName, (char *name, int bytes, int device), give_text(name, bytes, connection_device()->name))
ENTRY(cuDeviceGetPCIBusId, (char *id, int bytes, int device), give_text(id, bytes, BUS_ID))
ENTRY(cuDeviceGetUuid, (char *uuid, int device), give_uuid(uuid))
ENTRY(cuDeviceTotalMem_v2, (size_t * bytes, int device), SET_OUTPUT(bytes, connection_device()->memory_bytes))
ENTRY(cuDeviceGetAttribute, (int *value, int attribute, int device),
      require(attribute > 0 && attribute <= LAST_ATTRIBUTE) ?: SET_OUTPUT(value, attribute_of((unsigned)attribute)))
ENTRY(cuDeviceComputeCapability, (int *major, int *minor, int device),
      SET_OUTPUT(major, attribute_of(ATTRIBUTE_MAJOR)) ?: SET_OUTPUT(minor, attribute_of(ATTRIBUTE_MINOR)))
ENTRY(cuDeviceGetTexture1DLinearMaxWidth, (size_t * texels, enum array_format format, unsigned channels, int device),
      check_element((struct element){.format = format, .channels = channels}) ?: SET_OUTPUT(texels, MAX_LINEAR_TEXELS))
ENTRY(cuDeviceGetExecAffinitySupport, (int *is_supported, int type, int device),
      require(!type) ?: SET_OUTPUT(is_supported, false))
ENTRY(cuDeviceCanAccessPeer, (int *can_access, int device, int peer),
      check_device(peer) ?: SET_OUTPUT(can_access, false))

ALIAS(cuDeviceGetUuid_v2, cuDeviceGetUuid)
