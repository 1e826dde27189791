/* The device files. Each opening of /dev/heddle may have one context, and can name no other. The other two files write
 * to the host's standard output and standard error. */
#include "driver.h"

#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

enum { PAGES_PER_CHUNK = HEDDLE_SHARED_PAGE_BYTES / PAGE_SIZE };

struct client {
    struct mutex lock; /* over opening the context, and adding chunks */
    u32 context;
    u64 shareable_base, shareable_bytes;
    struct xarray chunks; /* the first page of each that the context shares, by its offset */
    struct pins pins;
};

static int open_client(struct inode *inode, struct file *file)
{
    (void)inode;
    struct client *client = file->private_data = kzalloc(sizeof *client, GFP_KERNEL);
    if (!client)
        return -ENOMEM;
    mutex_init(&client->lock);
    xa_init(&client->chunks);
    pins_init(&client->pins);
    return 0;
}

static void free_chunk(struct page *chunk)
{
    for (int i = 0; i < PAGES_PER_CHUNK; i++)
        put_page(chunk + i);
}

/* Closes a process's context, however the process has ended. Its pages are freed only once the device has let go of
 * them. */
static int release_client(struct inode *inode, struct file *file)
{
    (void)inode;
    struct client *client = file->private_data;
    struct heddle_command command = {.context = client->context, .kind = HEDDLE_CLOSE_CONTEXT};
    struct heddle_completion completion;
    struct page *chunk = NULL;
    unsigned long index = 0;
    if (client->context && rings_call(&command, NULL, &completion, NULL, UNTIL_DONE) == 0) {
        xa_for_each(&client->chunks, index, chunk)
            free_chunk(chunk);
        pins_release(&client->pins);
    }
    xa_destroy(&client->chunks);
    kfree(client);
    return 0;
}

static int open_context(struct client *client, struct guest_call *call)
{
    mutex_lock(&client->lock);
    int error = client->context ? -EBUSY : rings_call(&call->command, NULL, &call->completion, NULL, UNTIL_DONE);
    if (!error && !call->completion.status) {
        client->shareable_base = call->completion.values[2];
        client->shareable_bytes = call->completion.values[3] - call->completion.values[2];
        client->context = (u32)call->completion.values[0];
    }
    mutex_unlock(&client->lock);
    return error;
}

static int forward(struct guest_call *call)
{
    bool waits = call->command.tag;
    void *payload = vmemdup_user(u64_to_user_ptr(call->payload), call->command.payload_bytes);
    if (IS_ERR(payload))
        return (int)PTR_ERR(payload);
    void *reply = call->reply_payload ? kvmalloc(HEDDLE_MOST_PAYLOAD_BYTES, GFP_KERNEL) : NULL;
    int error = call->reply_payload && !reply
                    ? -ENOMEM
                    : rings_call(&call->command, payload, waits ? &call->completion : NULL, reply, UNTIL_KILLED);
    if (!error && reply && copy_to_user(u64_to_user_ptr(call->reply_payload), reply, call->completion.payload_bytes))
        error = -EFAULT;
    kvfree(reply);
    kvfree(payload);
    return error;
}

static long control(struct file *file, unsigned request, unsigned long argument)
{
    struct client *client = file->private_data;
    struct guest_call call;
    if (request == GUEST_PIN || request == GUEST_UNPIN)
        return pins_control(&client->pins, READ_ONCE(client->context), request == GUEST_PIN,
                            u64_to_user_ptr((u64)argument));
    if (request != GUEST_CALL)
        return -ENOTTY;
    if (copy_from_user(&call, u64_to_user_ptr((u64)argument), sizeof call))
        return -EFAULT;
    u16 kind = call.command.kind;
    call.command.context = READ_ONCE(client->context);
    call.completion = (struct heddle_completion){0};
    if (call.command.payload_bytes > (kind == HEDDLE_OPEN_CONTEXT ? 0 : HEDDLE_MOST_PAYLOAD_BYTES))
        return -EINVAL;
    /* The other commands name system memory, which only the driver may do. */
    if (kind > HEDDLE_OPEN_CONTEXT && kind != HEDDLE_PLATFORM)
        return -EPERM;
    int error = kind == HEDDLE_OPEN_CONTEXT ? open_context(client, &call) : forward(&call);
    if (error)
        return error;
    return copy_to_user(u64_to_user_ptr((u64)argument), &call, sizeof call) ? -EFAULT : 0;
}

/* Allocates a chunk of the guest's pages, and shares it with the device, which fills it with what the context has at
 * those addresses. */
static struct page *share_chunk(struct client *client, unsigned long index)
{
    unsigned order = get_order(HEDDLE_SHARED_PAGE_BYTES);
    struct page *chunk = alloc_pages(GFP_USER | __GFP_RETRY_MAYFAIL | __GFP_NOWARN, order);
    if (!chunk)
        return NULL;
    split_page(chunk, order);
    struct heddle_command command = {
        .context = client->context,
        .kind = HEDDLE_SHARE_PAGE,
        .with.dma = {client->shareable_base + index * HEDDLE_SHARED_PAGE_BYTES, page_to_phys(chunk)}};
    struct heddle_completion completion;
    if (xa_insert(&client->chunks, index, chunk, GFP_KERNEL) == 0 &&
        rings_call(&command, NULL, &completion, NULL, UNTIL_DONE) == 0 && !completion.status)
        return chunk;
    xa_erase(&client->chunks, index);
    free_chunk(chunk);
    return NULL;
}

/* Pinned and managed memory takes the guest's pages only when the processor first touches it. */
static vm_fault_t fault(struct vm_fault *fault)
{
    struct client *client = fault->vma->vm_file->private_data;
    unsigned long index = fault->pgoff / PAGES_PER_CHUNK;
    if (fault->pgoff >= client->shareable_bytes / PAGE_SIZE)
        return VM_FAULT_SIGBUS;
    mutex_lock(&client->lock);
    struct page *chunk = xa_load(&client->chunks, index) ?: share_chunk(client, index);
    mutex_unlock(&client->lock);
    if (!chunk) {
        pr_err_ratelimited("heddle: the guest has no room for more of %s's pinned memory\n", current->comm);
        return VM_FAULT_SIGBUS;
    }
    fault->page = chunk + fault->pgoff % PAGES_PER_CHUNK;
    get_page(fault->page);
    return 0;
}

static int map(struct file *file, struct vm_area_struct *area)
{
    static const struct vm_operations_struct operations = {.fault = fault};
    (void)file;
    area->vm_ops = &operations;
    return area->vm_flags & VM_SHARED ? 0 : -EINVAL;
}

static ssize_t print(struct file *file, const char __user *text, size_t bytes, loff_t *position);

static const struct file_operations gpu_operations = {
    .owner = THIS_MODULE, .open = open_client, .release = release_client, .unlocked_ioctl = control, .mmap = map};
static const struct file_operations output_operations = {.owner = THIS_MODULE, .write = print};

/* An output's index is its descriptor's number. */
static struct miscdevice devices[] = {
    {.minor = MISC_DYNAMIC_MINOR, .name = "heddle", .fops = &gpu_operations, .mode = 0666},
    {.minor = MISC_DYNAMIC_MINOR, .name = "heddle-stdout", .fops = &output_operations, .mode = 0222},
    {.minor = MISC_DYNAMIC_MINOR, .name = "heddle-stderr", .fops = &output_operations, .mode = 0222},
};

static ssize_t print(struct file *file, const char __user *text, size_t bytes, loff_t *position)
{
    (void)position;
    struct guest_call call = {{.kind = HEDDLE_PLATFORM,
                               .payload_bytes = min_t(size_t, bytes, HEDDLE_MOST_PAYLOAD_BYTES),
                               .handle = SERVICE_PRINT,
                               .with.words = {(struct miscdevice *)file->private_data - devices}},
                              (uintptr_t)text};
    return forward(&call) ?: (ssize_t)call.command.payload_bytes;
}

int files_start(void)
{
    int error = 0;
    for (size_t i = 0; i < ARRAY_SIZE(devices) && !error; i++)
        error = misc_register(&devices[i]);
    return error;
}
