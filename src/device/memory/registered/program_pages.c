/* The device's way to the program's own pages: a bus in a guest, and else the process's memory file.
 *
 * The file takes a system call for each piece and copies everything twice. process_vm_readv and process_vm_writev do
 * neither, but need the right to trace the process and heed its page protections. So they move what they can, and the
 * file moves the rest. Many small writes go faster still through a thread of the process (protocol/scatter). */
#include "device/memory/registered/state.h"

#include <string.h>
#include <unistd.h>

/* The file of a process that has ended is empty. Nobody is left to see the difference, so that is no failure. */
static bool transfer_with_file(int file, struct stretch range, uint8_t *data, bool writes)
{
    for (uint64_t done = 0; done < range.bytes;) {
        off_t offset = (off_t)(range.start + done);
        ssize_t moved = writes ? pwrite(file, data + done, range.bytes - done, offset)
                               : pread(file, data + done, range.bytes - done, offset);
        if (moved == 0 && !writes)
            memset(data + done, 0, range.bytes - done);
        if (moved <= 0)
            return moved == 0;
        done += (uint64_t)moved;
    }
    return true;
}

/* Moves pieces with one system call, and returns how many of their bytes it has moved. Once the program has ended or
 * called exec, its process id names other memory; a read of the file tells. */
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
        struct stretch rest = {.start = (uintptr_t)pieces[i].iov_base + (moved - offset), .bytes = end - moved};
        is_whole &= transfer_with_file(registrations->program_file, rest, (uint8_t *)data.iov_base + moved, writes);
        moved = end;
    }
    return is_whole;
}

/* A registration's pages may lie anywhere in a guest's memory, so they are moved one at a time. */
static bool transfer_with_guest(const struct guest_memory *guest, const struct registration *registration,
                                struct stretch range, uint8_t *data, bool writes)
{
    for (uint64_t done = 0, bytes = 0; done < range.bytes; done += bytes) {
        uint64_t offset = range.start + done - registration->first_page_address;
        uint64_t page =
            registration->system_addresses ? registration->system_addresses[offset / REGISTERED_PAGE_BYTES] : 0;
        if (!page)
            return false;
        bytes = MIN(range.bytes - done, REGISTERED_PAGE_BYTES - offset % REGISTERED_PAGE_BYTES);
        if (!guest->access(guest->guest, page + offset % REGISTERED_PAGE_BYTES, data + done, bytes, writes))
            return false;
    }
    return true;
}

/* Some of the program's addresses, as a system call takes them. */
static struct iovec piece_of(struct stretch range)
{
    return (struct iovec){.iov_base = (void *)(uintptr_t)range.start, .iov_len = range.bytes};
}

bool registration_transfer(const struct memory *memory, const struct registration *registration, struct stretch range,
                           void *data, bool writes)
{
    const struct registrations *registrations = memory->registrations;
    if (registrations->guest.access)
        return transfer_with_guest(&registrations->guest, registration, range, data, writes);
    if (registrations->program_file >= 0) {
        struct iovec piece = piece_of(range);
        return transfer_with_process(registrations, &piece, 1, (struct iovec){.iov_base = data, .iov_len = range.bytes},
                                     writes);
    }
    uint8_t *cached = cached_on_host(memory, registration, range.start);
    if (writes)
        memmove(cached, data, range.bytes);
    else
        memmove(data, cached, range.bytes);
    return true;
}

/* Whether waking the process's thread pays, which it does for many pieces that are short on average. */
static bool suits_scatter(size_t count, size_t bytes)
{
    enum { FEWEST_PIECES = 64, LONGEST_MEAN_BYTES = 1024 };
    return count >= FEWEST_PIECES && bytes <= count * LONGEST_MEAN_BYTES;
}

static size_t bytes_of(const struct iovec *pieces, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += pieces[i].iov_len;
    return bytes;
}

bool registration_flush_writes(const struct memory *memory)
{
    struct registrations *registrations = memory->registrations;
    if (!registrations)
        return true;
    struct write_batch *batch = &registrations->batch;
    size_t done = 0;
    if (suits_scatter(batch->count, batch->bytes))
        done = scatter_write(&registrations->scatter, batch->pieces, batch->count, batch->data);
    uint8_t *data = batch->data + bytes_of(batch->pieces, done);
    bool is_whole = true;
    while (done < batch->count) {
        size_t count = MIN(batch->count - done, UIO_MAXIOV);
        struct iovec source = {.iov_base = data, .iov_len = bytes_of(batch->pieces + done, count)};
        is_whole &= transfer_with_process(registrations, batch->pieces + done, count, source, true);
        data += source.iov_len;
        done += count;
    }
    batch->count = 0;
    batch->bytes = 0;
    return is_whole;
}

/* Adds a write to a batch, which must have room. */
static void add_to_batch(struct write_batch *batch, struct stretch range, const void *data)
{
    memcpy(batch->data + batch->bytes, data, range.bytes);
    batch->bytes += range.bytes;
    struct iovec *last = batch->count ? &batch->pieces[batch->count - 1] : NULL;
    if (last && (uintptr_t)last->iov_base + last->iov_len == range.start)
        last->iov_len += range.bytes;
    else
        batch->pieces[batch->count++] = piece_of(range);
}

bool registration_write(const struct memory *memory, const struct registration *registration, struct stretch range,
                        void *data)
{
    struct write_batch *batch = &memory->registrations->batch;
    if (memory->registrations->program_file < 0 || range.bytes >= sizeof batch->data)
        return registration_transfer(memory, registration, range, data, true);
    bool has_room = batch->count < COUNT_OF(batch->pieces) && range.bytes <= sizeof batch->data - batch->bytes;
    bool is_whole = true;
    if (!has_room)
        is_whole = registration_flush_writes(memory);
    add_to_batch(batch, range, data);
    return is_whole;
}
