#include "cuda/driver/memory/host_register.h"

#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/ownership.h"
#include "cuda/driver/link/connection.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* CU_MEMHOSTREGISTER_IOMEMORY, and all the flags of cuMemHostRegister. */
enum { REGISTER_IO = 4, REGISTER_FLAGS = 15 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree; /* of struct registered */
static _Atomic size_t count;

/* Orders registrations by address. Those that overlap compare equal, so that any byte of one finds it. */
static int compare(const void *left, const void *right)
{
    const struct registration *a = left, *b = right;
    return (a->start >= b->start + b->bytes) - (a->start + a->bytes <= b->start);
}

/* The registration that a pointer points into, or null. The lock must be held. */
static struct registration *registered_at(const void *pointer)
{
    struct registration **found = tfind(&(struct registration){.start = (char *)pointer, .bytes = 1}, &tree, compare);
    return found ? *found : NULL;
}

bool registrations_exist(void)
{
    return count;
}

bool registration_find(const void *pointer, struct registration *found)
{
    if (!count)
        return false;
    pthread_mutex_lock(&lock);
    const struct registration *registered = registered_at(pointer);
    if (registered)
        *found = *registered;
    pthread_mutex_unlock(&lock);
    return registered;
}

/* Brings in the pages of a small range, as pinning them would. Success proves that the program may use them so. A
 * large range is left alone, as it may stay sparse; and Linux before 5.14 always refuses. */
static bool populate(uintptr_t start, uintptr_t end, bool writes)
{
    enum { MOST_BYTES = 2 << 20 };
    uintptr_t first_page = start - start % (uintptr_t)getpagesize();
    return end - start <= MOST_BYTES &&
           madvise((void *)first_page, end - first_page, writes ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

/* Looks the range up in the list of the process's mappings, which takes as long as the list is. */
static enum status check_in_maps(uintptr_t start, uintptr_t end, bool writes)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps) {
        complain("cannot register memory, since /proc/self/maps cannot be read: %m");
        return STATUS_OPERATING_SYSTEM;
    }
    char *line = NULL;
    /* A line starts with "FIRST-END rw", and they come in the order of their addresses. */
    for (size_t room = 0; start < end && getline(&line, &room, maps) > 0;) {
        char *rest = NULL;
        uintptr_t first = strtoul(line, &rest, 16), last_end = strtoul(rest + 1, &rest, 16);
        if (last_end <= start)
            continue;
        if (first > start || rest[1] != 'r' || (writes && rest[2] != 'w'))
            break;
        start = last_end;
    }
    free(line);
    fclose(maps);
    return require(start >= end);
}

/* Succeeds if the program itself may read all of these bytes, and write them if that is asked. */
static enum status check_mapped(uintptr_t start, uintptr_t end, bool writes)
{
    return populate(start, end, writes) ? STATUS_OK : check_in_maps(start, end, writes);
}

/* Adds a registration to this process's tree. */
static enum status remember(const struct registration *wanted)
{
    struct registration *kept = malloc(sizeof *kept);
    if (!kept)
        return STATUS_OUT_OF_MEMORY;
    *kept = *wanted;
    pthread_mutex_lock(&lock);
    bool is_kept = tsearch(kept, &tree, compare);
    count += is_kept;
    pthread_mutex_unlock(&lock);
    if (!is_kept)
        free(kept);
    return require_memory(is_kept); // NOLINT(clang-analyzer-unix.Malloc): the tree holds it
}

/* Takes the registration that starts at an address out of the tree. Returns whether there was one. */
static bool forget(const void *start)
{
    pthread_mutex_lock(&lock);
    struct registration *registered = registered_at(start);
    bool is_found = registered && registered->start == start;
    if (is_found) {
        tdelete(registered, &tree, compare);
        free(registered);
        count--;
    }
    pthread_mutex_unlock(&lock);
    return is_found;
}

void registrations_end(void)
{
    pthread_mutex_lock(&lock);
    tdestroy(tree, free);
    tree = NULL;
    count = 0;
    pthread_mutex_unlock(&lock);
}

/* Ends a registration on the device. */
static void withdraw(const void *start)
{
    connection_unpin(start);
    device_call_after_failure((struct command){.kind = COMMAND_UNREGISTER, .memory.address = (uintptr_t)start},
                              &(struct reply){0});
}

/* Registers memory with the device, which refuses any that overlaps another registration, and remembers it. */
static enum status add(struct registration wanted)
{

    bool writes = !(wanted.flags & REGISTER_READ_ONLY);
    uintptr_t start = (uintptr_t)wanted.start;
    struct command command = {.kind = COMMAND_REGISTER,
                              .memory = {.address = start, .bytes = wanted.bytes, .flags = !writes}};
    struct reply reply = {0};
    RETURN_IF_ERROR(check_mapped(start, start + wanted.bytes, writes));
    RETURN_IF_ERROR(connection_lend_memory());
    RETURN_IF_ERROR(device_call(command, NULL, &reply));
    wanted.serial = reply.values[0];
    enum status status = connection_pin(wanted.start, wanted.bytes, writes);
    if (status == STATUS_OK)
        status = remember(&wanted);
    if (status == STATUS_OK)
        status = ownership_add(OWNS_REGISTRATION, start);
    if (status != STATUS_OK) {
        forget(wanted.start);
        withdraw(wanted.start);
    }
    return status;
}

EXPORT enum status cuMemHostRegister(void *start, size_t bytes, unsigned flags)
{
    RETURN_IF_ERROR(need_context());
    RETURN_IF_ERROR(require(start && bytes && bytes <= UINTPTR_MAX - (uintptr_t)start && flags <= REGISTER_FLAGS));
    RETURN_IF_ERROR(require(connection_classify(start) == ADDRESS_PAGEABLE));
    if (flags & REGISTER_IO)
        return unsupported("registering another device's memory");
    return add((struct registration){.start = start, .bytes = bytes, .flags = flags});
}

/* It takes effect even if a kernel has failed. */
EXPORT enum status cuMemHostUnregister(void *start)
{
    enum status status = need_context();
    if (status == STATUS_OK)
        status = require(start && connection_classify(start) == ADDRESS_PAGEABLE);
    if (status == STATUS_OK)
        status = contexts_wait();
    if (!connection_is_open() || status == STATUS_NOT_PERMITTED)
        return status;
    if (!forget(start))
        return status ?: STATUS_NOT_REGISTERED;
    ownership_remove(OWNS_REGISTRATION, (uintptr_t)start);
    withdraw(start);
    return status;
}

ALIAS(cuMemHostRegister_v2, cuMemHostRegister)
