/* The device's way to the program's own pages: a bus in a guest, and else the process's memory file.
 *
 * The file takes a system call for each piece and copies everything twice. process_vm_readv and process_vm_writev do
 * neither, but need the right to trace the process and heed its page protections. So they move what they can, and the
 * file moves the rest. */
#include "attach/port/port.h"
#include "device/memory/registered/state.h"

#include <string.h>
#include <unistd.h>

/* The file of a process that has ended is empty. Nobody is left to see the difference, so that is no failure. */
static bool transfer_with_file(int file, struct stretch stretch, uint8_t *data, bool writes)
{
    for (uint64_t done = 0; done < stretch.bytes;) {
        off_t offset = (off_t)(stretch.start + done);
        ssize_t moved = writes ? pwrite(file, data + done, stretch.bytes - done, offset)
                               : pread(file, data + done, stretch.bytes - done, offset);
        if (moved == 0 && !writes)
            memset(data + done, 0, stretch.bytes - done);
        if (moved <= 0)
            return moved == 0;
        done += (uint64_t)moved;
    }
    return true;
}

/* Returns how many of the bytes it has moved. Once the program has ended or called exec, its process id names other
 * memory; a read of the file tells. */
static size_t transfer_by_process_id(const struct registrations *registrations, const struct iovec *pieces,
                                     size_t count, struct iovec data, bool writes)
{
    uint8_t byte = 0;
    if (pread(registrations->program_file, &byte, 1, (off_t)(uintptr_t)pieces[0].iov_base) != 1)
        return 0;
    ssize_t moved = writes ? process_vm_writev(registrations->process_id, &data, 1, pieces, count, 0)
                           : process_vm_readv(registrations->process_id, &data, 1, pieces, count, 0);
    return moved < 0 ? 0 : (size_t)moved;
}

/* Moves pieces of the process's memory, which lie end to end in `data`. */
static bool transfer_with_process(const struct registrations *registrations, const struct iovec *pieces, size_t count,
                                  struct iovec data, bool writes)
{
    bool is_one_small_piece = count == 1 && data.iov_len <= REGISTERED_PAGE_BYTES;
    size_t moved = is_one_small_piece ? 0 : transfer_by_process_id(registrations, pieces, count, data, writes);
    bool is_whole = true;
    for (size_t i = 0, offset = 0; i < count && moved < data.iov_len; offset += pieces[i++].iov_len) {
        size_t end = offset + pieces[i].iov_len;
        if (end <= moved)
            continue;
        struct stretch rest = {(uintptr_t)pieces[i].iov_base + (moved - offset), end - moved};
        is_whole &= transfer_with_file(registrations->program_file, rest, (uint8_t *)data.iov_base + moved, writes);
        moved = end;
    }
    return is_whole;
}

static bool transfer_on_bus(struct system_bus *bus, const struct registration *registration, struct stretch stretch,
                            uint8_t *data, bool writes)
{
    for (uint64_t done = 0, bytes = 0; done < stretch.bytes; done += bytes) {
        uint64_t offset = stretch.start + done - registration->first_page_address;
        uint64_t page =
            registration->system_addresses ? registration->system_addresses[offset / REGISTERED_PAGE_BYTES] : 0;
        uint64_t address = page + offset % REGISTERED_PAGE_BYTES;
        bytes = MIN(stretch.bytes - done, REGISTERED_PAGE_BYTES - offset % REGISTERED_PAGE_BYTES);
        if (!page ||
            !(writes ? bus->write(bus, address, data + done, bytes) : bus->read(bus, address, data + done, bytes)))
            return false;
    }
    return true;
}

bool registration_transfer(const struct memory *memory, const struct registration *registration, struct stretch stretch,
                           void *data, bool writes)
{
    const struct registrations *registrations = memory->registrations;
    if (registrations->bus)
        return transfer_on_bus(registrations->bus, registration, stretch, data, writes);
    if (registrations->program_file >= 0)
        return transfer_with_process(registrations, &(struct iovec){(void *)(uintptr_t)stretch.start, stretch.bytes}, 1,
                                     (struct iovec){data, stretch.bytes}, writes);
    uint8_t *stand_in = stand_in_on_host(memory, registration, stretch.start);
    memmove(writes ? stand_in : data, writes ? data : stand_in, stretch.bytes);
    return true;
}

bool registrations_flush(const struct memory *memory)
{
    if (!memory->registrations || !memory->registrations->batch.count)
        return true;
    struct write_batch *batch = &memory->registrations->batch;
    bool is_whole = transfer_with_process(memory->registrations, batch->pieces, batch->count,
                                          (struct iovec){batch->data, batch->bytes}, true);
    batch->count = 0;
    batch->bytes = 0;
    return is_whole;
}

/* The batch must have room. */
static void add_to_batch(struct write_batch *batch, struct stretch stretch, const void *data)
{
    memcpy(batch->data + batch->bytes, data, stretch.bytes);
    batch->bytes += stretch.bytes;
    struct iovec *last = batch->count ? &batch->pieces[batch->count - 1] : NULL;
    if (last && (uintptr_t)last->iov_base + last->iov_len == stretch.start)
        last->iov_len += stretch.bytes;
    else
        batch->pieces[batch->count++] = (struct iovec){(void *)(uintptr_t)stretch.start, stretch.bytes};
}

bool registration_write(const struct memory *memory, const struct registration *registration, struct stretch stretch,
                        void *data)
{
    struct write_batch *batch = &memory->registrations->batch;
    if (memory->registrations->program_file < 0 || stretch.bytes >= sizeof batch->data)
        return registration_transfer(memory, registration, stretch, data, true);
    bool has_room = batch->count < COUNT_OF(batch->pieces) && stretch.bytes <= sizeof batch->data - batch->bytes;
    bool is_whole = has_room || registrations_flush(memory);
    add_to_batch(batch, stretch, data);
    return is_whole;
}
