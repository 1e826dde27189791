/* Memory that a program registers. Its pages are pinned, and the device is told where they are, as for DMA. */
#include "driver.h"

#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

enum { PAGES_PER_COMMAND = 4096 };
static_assert(PAGE_SIZE == HEDDLE_PROGRAM_PAGE_BYTES);

struct pin {
    bool writes;
    unsigned long count;
    struct page *pages[];
};

static void release_pin(struct pin *pin)
{
    unpin_user_pages_dirty_lock(pin->pages, pin->count, pin->writes);
    kvfree(pin);
}

/* Pages that the program can write are pinned for writing, or else its next write could move them. */
static int pin_pages(struct pin *pin, u64 first_address, unsigned long count)
{
    while (pin->count < count) {
        unsigned long address = first_address + pin->count * PAGE_SIZE;
        int wanted = (int)min_t(unsigned long, count - pin->count, PAGES_PER_COMMAND);
        int pinned = pin_user_pages_fast(address, wanted, FOLL_WRITE, pin->pages + pin->count);
        if (pinned <= 0 && !pin->writes)
            pinned = pin_user_pages_fast(address, wanted, 0, pin->pages + pin->count);
        if (pinned <= 0)
            return pinned ?: -EFAULT;
        pin->count += pinned;
    }
    return 0;
}

/* Tells the device where some pages are. With no addresses, it lets go of all the registration's pages. */
static int place_pages(u32 context, const struct guest_pin *request, u64 first, const u64 *addresses, u32 count)
{
    struct heddle_command command = {.context = context,
                                     .kind = HEDDLE_PLACE_PAGES,
                                     .payload_bytes = count * sizeof *addresses,
                                     .with.pages = {request->start, first, request->writes}};
    struct heddle_completion completion;
    int error = rings_call(&command, addresses, &completion, NULL, UNTIL_DONE);
    if (error)
        return error;
    return count && completion.status ? -EINVAL : 0;
}

static int tell_device(u32 context, const struct guest_pin *request, const struct pin *pin)
{
    u64 *addresses = kvmalloc_array(PAGES_PER_COMMAND, sizeof *addresses, GFP_KERNEL);
    int error = addresses ? 0 : -ENOMEM;
    for (unsigned long first = 0; first < pin->count && !error; first += PAGES_PER_COMMAND) {
        u32 count = min_t(unsigned long, pin->count - first, PAGES_PER_COMMAND);
        for (u32 i = 0; i < count; i++)
            addresses[i] = page_to_phys(pin->pages[first + i]);
        error = place_pages(context, request, first, addresses, count);
    }
    kvfree(addresses);
    return error;
}

/* Ends a registration. Its pages are unpinned only once the device has let go of them. The lock must be held. */
static int remove_pin(struct pins *pins, u32 context, const struct guest_pin *request)
{
    if (!xa_load(&pins->by_start, request->start))
        return -ENOENT;
    int error = place_pages(context, request, 0, NULL, 0);
    if (!error)
        release_pin(xa_erase(&pins->by_start, request->start));
    return error;
}

/* Pins a registration's pages, and shows them to the device. The lock must be held. */
static int add_pin(struct pins *pins, u32 context, const struct guest_pin *request)
{
    u64 first_address = request->start & PAGE_MASK;
    if (!request->bytes || request->bytes > (u64)totalram_pages() * PAGE_SIZE)
        return -ENOMEM;
    unsigned long count = DIV_ROUND_UP(request->start - first_address + request->bytes, PAGE_SIZE);
    struct pin *pin = kvzalloc(struct_size(pin, pages, count), GFP_KERNEL);
    if (!pin)
        return -ENOMEM;
    pin->writes = request->writes;
    int error = pin_pages(pin, first_address, count) ?: xa_insert(&pins->by_start, request->start, pin, GFP_KERNEL);
    if (error) {
        release_pin(pin);
        return error;
    }
    error = tell_device(context, request, pin);
    if (error)
        remove_pin(pins, context, request);
    return error;
}

void pins_init(struct pins *pins)
{
    mutex_init(&pins->lock);
    xa_init(&pins->by_start);
}

int pins_control(struct pins *pins, u32 context, bool adds, const void __user *argument)
{
    struct guest_pin request;
    if (copy_from_user(&request, argument, sizeof request))
        return -EFAULT;
    mutex_lock(&pins->lock);
    int error = adds ? add_pin(pins, context, &request) : remove_pin(pins, context, &request);
    mutex_unlock(&pins->lock);
    return error;
}

void pins_release(struct pins *pins)
{
    struct pin *pin = NULL;
    unsigned long start = 0;
    xa_for_each(&pins->by_start, start, pin)
        release_pin(pin);
    xa_destroy(&pins->by_start);
}
