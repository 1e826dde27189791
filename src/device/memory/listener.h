/* Listeners on memory: how the rest of the simulator learns of allocations, frees, the host's reads and writes, copies
 * and fills. A listener may keep facts about memory, or a second copy of its contents. Kernels' own accesses do not
 * come this way.
 *
 * A listener joins a GPU's memory (physical_memory_add_listener) before any process has opened it, and is told about
 * the memory of every process. Its owner embeds it in a struct of its own, which must outlive those processes. Any of
 * its functions may be null. They are called on the thread that drives the device, unless a kernel uses its heap. */
#pragma once

#include "base/error.h"

struct memory_layout;
struct memory;
struct memory_transfer;
struct range;

/* Consecutive addresses. */
struct stretch {
    uint64_t start, bytes;
};

/* Bytes of a process's own pages that something other than a kernel has written. */
struct memory_write {
    struct stretch target;
    uint64_t source;  /* the address from which they were copied, or 0 if they came from no address */
    bool is_transfer; /* a copy or a fill wrote them, through the GPU; otherwise the host did, in place */
};

struct memory_listener {
    /* A process is about to get its addresses, or new ones. The listener may change the layout, unless it is fixed. */
    void (*on_create)(struct memory_listener *listener, struct memory *memory, struct memory_layout *layout);
    /* The process has lost the addresses that `on_create` announced. */
    void (*on_destroy)(struct memory_listener *listener, struct memory *memory);

    /* An allocation has been made, or has been given pages again. Its contents are undefined. */
    void (*on_allocate)(struct memory_listener *listener, struct memory *memory, const struct range *allocation);
    /* An allocation is about to be freed, or to lose its pages. */
    void (*on_free)(struct memory_listener *listener, struct memory *memory, const struct range *allocation);

    /* A page, given by its index in the page table, has been mapped or unmapped. */
    void (*on_page_change)(struct memory_listener *listener, struct memory *memory, uint64_t page);
    /* The contents of a physical page are at `host` from here on; null says that it is no longer in use. */
    void (*on_frame_change)(struct memory_listener *listener, uint32_t frame, uint8_t *host);

    /* The host is about to read or write these bytes in place, so they must be up to date. */
    void (*before_host_access)(struct memory_listener *listener, struct memory *memory, struct stretch bytes);
    /* The host is about to read or write any of the memory. False, with the error, if some data has been lost. */
    bool (*before_whole_access)(struct memory_listener *listener, struct memory *memory, struct error *error);
    /* A kernel is about to read, and perhaps write, bytes of one physical page. The models of the SMs call this, and
     * only for the listener that they have been given. */
    void (*before_physical_access)(struct memory_listener *listener, struct stretch physical, bool may_write);

    /* Offers a copy or a fill to a listener that has the newer data. If it performs it and returns true, no listener
     * hears more of it. */
    bool (*perform_transfer)(struct memory_listener *listener, struct memory *memory,
                             const struct memory_transfer *transfer);
    /* A copy or a fill is about to move its data. */
    void (*before_transfer)(struct memory_listener *listener, struct memory *memory,
                            const struct memory_transfer *transfer);
    /* The host has written some bytes in place, or a copy or a fill has written one of its rows. */
    void (*on_write)(struct memory_listener *listener, struct memory *memory, const struct memory_write *write);
    /* A copy or a fill has moved its data. */
    void (*after_transfer)(struct memory_listener *listener, struct memory *memory,
                           const struct memory_transfer *transfer);

    /* Set when it joins. */
    unsigned index;
    struct memory_listener *next;
};

/* Calls one function of each listener in a list that has it. */
#define TELL_MEMORY_LISTENERS(first, event, ...)                                  \
    do {                                                                          \
        for (struct memory_listener *each_ = (first); each_; each_ = each_->next) \
            if (each_->event)                                                     \
                each_->event(each_, __VA_ARGS__);                                 \
    } while (0)
