/* The device is QEMU's ivshmem-doorbell, whose server this is; docs/specs/ivshmem-spec in QEMU's source has the
 * protocol. */
#include "attach/qemu/machine/qemu.h"

#include "attach/qemu/machine/child.h"
#include "attach/qemu/machine/guest_log.h"
#include "attach/qemu/machine/qmp.h"
#include "base/host/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#define PROGRAM "qemu-system-x86_64"
#define LOW_MEMORY_BYTES (2 * GIB)
#define HIGH_MEMORY_START (4 * GIB)

/* The descriptors that QEMU is given, in the order of their numbers there. */
enum { FD_INPUT, FD_OUTPUT, FD_ERROR, FD_MEMORY, FD_BUS, FD_MONITOR, FD_DISK, FD_KERNEL, FD_INITRAMFS, FD_COUNT };
enum { GUEST_PEER = 0, HOST_PEER = 1, SHARED_MEMORY_MESSAGE = -1, GPU_SLOT = 2, REGISTER_BAR = 2, MAX_ARGUMENTS = 64 };
enum { STATE_BLOCK_BYTES = 1 << 16 };

/* Some cloud machines have a KVM without the processor's help, on which an ordinary kernel never boots. */
bool qemu_can_use_kvm(void)
{
#if defined(__x86_64__)
    enum { HAS_VMX = 1 << 5, HAS_SVM = 1 << 2 };
    unsigned a = 0, b = 0, d = 0, intel = 0, amd = 0;
    __get_cpuid(1, &a, &b, &intel, &d);
    __get_cpuid(0x80000001, &a, &b, &amd, &d);
    return (intel & HAS_VMX || amd & HAS_SVM) && access("/dev/kvm", R_OK | W_OK) == 0;
#else
    return false;
#endif
}

static void *map_new_file(const char *name, uint64_t bytes, int *file)
{
    *file = memfd_create(name, MFD_CLOEXEC);
    void *start = *file >= 0 && ftruncate(*file, (off_t)bytes) == 0
                      ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, *file, 0)
                      : MAP_FAILED;
    return start == MAP_FAILED ? NULL : start;
}

/* The memory is a file, so that QEMU can share it, and so the limit on the size of files applies to it. */
static bool explain_no_memory(uint64_t bytes, struct error *error)
{
    int cause = errno;
    error_write(error, "cannot make the guest's %" PRIu64 " MiB of memory: %s", bytes / MIB, strerror(cause));
    if (cause == EFBIG || cause == ENOMEM)
        error_append(error, "; lower --memory, or raise \"ulimit %s\"", cause == EFBIG ? "-f" : "-v");
    return false;
}

bool qemu_create(struct qemu *qemu, struct machine machine, struct error *error)
{
    *qemu = (struct qemu){
        .machine = machine, .register_file = -1, .saved_state = -1, .doorbell = -1, .interrupt = -1, .bus_socket = -1};
    qemu->memory = map_new_file("heddle-guest", machine.memory_bytes, &qemu->memory_file);
    if (!qemu->memory)
        return explain_no_memory(machine.memory_bytes, error);
    qemu->registers = map_new_file("heddle-registers", HEDDLE_REGISTER_WINDOW, &qemu->register_file);
    qemu->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    qemu->interrupt = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return (qemu->registers && qemu->doorbell >= 0 && qemu->interrupt >= 0) ||
           error_set(error, "cannot make the guest's device: %s", strerror(errno));
}

void qemu_destroy(struct qemu *qemu)
{
    if (qemu->process > 0 && kill(qemu->process, SIGKILL) == 0)
        waitpid(qemu->process, NULL, 0);
    if (qemu->monitor)
        fclose(qemu->monitor);
    if (qemu->memory)
        munmap(qemu->memory, qemu->machine.memory_bytes);
    if (qemu->registers)
        munmap((void *)qemu->registers, HEDDLE_REGISTER_WINDOW);
    const int files[] = {qemu->memory_file, qemu->register_file, qemu->saved_state,
                         qemu->doorbell,    qemu->interrupt,     qemu->bus_socket};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        close(files[i]);
}

uint64_t qemu_locate(const struct qemu *qemu, uint64_t address, uint64_t bytes)
{
    bool is_high = address >= HIGH_MEMORY_START;
    uint64_t offset = is_high ? address - HIGH_MEMORY_START + LOW_MEMORY_BYTES : address;
    uint64_t end = is_high ? qemu->machine.memory_bytes : MIN(qemu->machine.memory_bytes, LOW_MEMORY_BYTES);
    return offset < end && bytes <= end - offset ? offset : NEVER;
}

static bool introduce_device(const struct qemu *qemu)
{
    const struct {
        int64_t number;
        int file;
    } messages[] = {{0, -1}, /* the protocol's version */
                    {GUEST_PEER, -1},
                    {SHARED_MEMORY_MESSAGE, qemu->register_file},
                    {HOST_PEER, qemu->doorbell},
                    {GUEST_PEER, qemu->interrupt}};
    bool sent = true;
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        sent &= socket_send(qemu->bus_socket, &messages[i].number, sizeof(int64_t), &messages[i].file,
                            messages[i].file >= 0);
    return sent;
}

bool qemu_is_alive(struct qemu *qemu)
{
    return qmp_skip_event(qemu->monitor);
}

bool qemu_pause(struct qemu *qemu, struct error *error)
{
    return qmp_order(qemu->monitor, error, "{'execute': 'stop'}");
}

bool qemu_resume(struct qemu *qemu, struct error *error)
{
    return qmp_order(qemu->monitor, error, "{'execute': 'cont'}");
}

/* Asks until the status is one of those in the list, each of which is in quotes. Gives whether it is the first. */
static bool await_status(const struct qemu *qemu, const char *query, const char *ends, struct error *error)
{
    for (json_t *answer = NULL; (answer = qmp_ask(qemu->monitor, query, -1, error)); poll(NULL, 0, 1)) {
        char quoted[64];
        snprintf(quoted, sizeof quoted, "'%s'", json_string_value(json_object_get(answer, "status")) ?: "");
        json_decref(answer);
        if (strstr(ends, quoted))
            return strstr(ends, quoted) == ends || error_set(error, "QEMU's migration has ended as %s", quoted);
    }
    return false;
}

/* Gives QEMU one end of a stream, and has it start to write its state there or read it. */
static bool start_migration(const struct qemu *qemu, int stream, bool is_incoming, struct error *error)
{
    json_t *taken = qmp_ask(qemu->monitor, "{'execute': 'getfd', 'arguments': {'fdname': 'state'}}", stream, error);
    json_decref(taken);
    return taken &&
           qmp_order(qemu->monitor, error,
                     "{'execute': 'migrate-set-capabilities', 'arguments': {'capabilities': [{'capability': "
                     "'x-ignore-shared', 'state': true}]}}") &&
           qmp_order(qemu->monitor, error, "{'execute': '%s', 'arguments': {'uri': 'fd:state'}}",
                     is_incoming ? "migrate-incoming" : "migrate");
}

/* Copies the stream to `saved_state`, until QEMU closes it. */
static bool receive_state(const struct qemu *qemu, int stream, struct error *error)
{
    char block[STATE_BLOCK_BYTES];
    ssize_t bytes = 0;
    while ((bytes = read(stream, block, sizeof block)) > 0)
        if (write(qemu->saved_state, block, (size_t)bytes) != bytes)
            break;
    return bytes == 0 || error_set(error, "cannot take QEMU's state: %s", strerror(errno));
}

/* Copies `saved_state` to the stream. If QEMU stops reading, its monitor has the reason. */
static void send_state(const struct qemu *qemu, int stream)
{
    char block[STATE_BLOCK_BYTES];
    ssize_t bytes = 0;
    while ((bytes = read(qemu->saved_state, block, sizeof block)) > 0)
        if (!socket_send(stream, block, (size_t)bytes, NULL, 0))
            break;
}

/* Moves the state of all but the guest's memory, which Heddle saves itself: QEMU would touch every page of it. The
 * state goes through a socket, since QEMU 11 takes no file here. */
static bool migrate(const struct qemu *qemu, bool is_incoming, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot connect to QEMU: %s", strerror(errno));
    qmp_limit_patience(ends[0]);
    bool is_moved = start_migration(qemu, ends[1], is_incoming, error);
    close(ends[1]);
    if (is_moved && is_incoming)
        send_state(qemu, ends[0]);
    else if (is_moved)
        is_moved = receive_state(qemu, ends[0], error);
    close(ends[0]);
    return is_moved && await_status(qemu, "{'execute': 'query-migrate'}", "'completed' 'failed' 'cancelled'", error) &&
           await_status(qemu, "{'execute': 'query-status'}", is_incoming ? "'paused'" : "'postmigrate'", error);
}

static uint64_t find_register_window(const struct qemu *qemu)
{
    json_t *buses = qmp_ask(qemu->monitor, "{'execute': 'query-pci'}", -1, &(struct error){""}), *device = NULL,
           *region = NULL;
    size_t i = 0, j = 0;
    uint64_t address = 0;
    json_array_foreach(json_object_get(json_array_get(buses, 0), "devices"), i, device)
        json_array_foreach(json_object_get(device, "regions"), j, region)
            if (json_integer_value(json_object_get(device, "slot")) == GPU_SLOT &&
                json_integer_value(json_object_get(region, "bar")) == REGISTER_BAR)
                address = (uint64_t)json_integer_value(json_object_get(region, "address"));
    json_decref(buses);
    return address;
}

static bool write_pci_configuration(const struct qemu *qemu, unsigned offset, uint32_t value, struct error *error)
{
    const uint32_t writes[][2] = {{0xcf8, UINT32_C(1) << 31 | GPU_SLOT << 11 | offset}, {0xcfc, value}};
    bool is_good = true;
    for (size_t i = 0; i < COUNT_OF(writes); i++)
        is_good &= qmp_order(qemu->monitor, error,
                             "{'execute': 'human-monitor-command', 'arguments': {'command-line': 'o /w 0x%x 0x%x'}}",
                             writes[i][0], writes[i][1]);
    return is_good;
}

/* QEMU insists that memory which it does not migrate is already where it was, before it has loaded what says where. */
static bool place_register_window(const struct qemu *qemu, struct error *error)
{
    enum { COMMAND = 4, DECODES_MEMORY = 2, BAR = 0x10 + 4 * REGISTER_BAR };
    return write_pci_configuration(qemu, BAR, (uint32_t)qemu->register_window, error) &&
           write_pci_configuration(qemu, BAR + 4, (uint32_t)(qemu->register_window >> 32), error) &&
           write_pci_configuration(qemu, COMMAND, DECODES_MEMORY, error);
}

void qemu_archive(struct qemu *qemu, struct archive *archive)
{
    struct error error;
    close(qemu->saved_state);
    qemu->saved_state = memfd_create("heddle-machine", MFD_CLOEXEC);
    if (!archive->is_loading && !migrate(qemu, false, &error))
        archive_fail(archive, "%s", error.message);
    qemu->register_window = archive_number(archive, archive->is_loading ? 0 : find_register_window(qemu));
    off_t bytes = (off_t)archive_number(archive, (uint64_t)lseek(qemu->saved_state, 0, SEEK_END));
    archive_sparse_file(archive, qemu->saved_state, round_up((uint64_t)bytes, MIB));
    archive_require(archive, ftruncate(qemu->saved_state, bytes) == 0 && lseek(qemu->saved_state, 0, SEEK_SET) == 0);
    archive_sparse_file(archive, qemu->memory_file, qemu->machine.memory_bytes);
}

struct arguments {
    char *items[MAX_ARGUMENTS];
    size_t count;
    char text[2048];
    size_t length;
};

/* Adds an option and its value. No text of the user's comes here: files go as descriptors. */
static void add(struct arguments *arguments, const char *option, const char *format, ...) PRINTF_LIKE(3);
static void add(struct arguments *arguments, const char *option, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *value = arguments->text + arguments->length;
    arguments->length += (size_t)vsnprintf(value, sizeof arguments->text - arguments->length, format, values) + 1;
    va_end(values);
    arguments->items[arguments->count++] = (char *)option;
    arguments->items[arguments->count++] = value;
}

/* A guest that measures this for itself often fails to on a busy host. */
static uint64_t counter_khz(void)
{
#if defined(__x86_64__)
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC_RAW, &before);
    uint64_t start = __builtin_ia32_rdtsc();
    poll(NULL, 0, 20);
    uint64_t counted = __builtin_ia32_rdtsc() - start;
    clock_gettime(CLOCK_MONOTONIC_RAW, &after);
    return counted * 1000000 / (uint64_t)((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec);
#else
    return 0;
#endif
}

/* Checkpoints depend on this machine, down to its slots. */
static void describe_machine(struct arguments *arguments, const struct machine *machine, bool boots)
{
    *arguments = (struct arguments){{PROGRAM, "-nodefaults", "-no-user-config", "-no-reboot", "-S"}, 5};
    add(arguments, "-display", "none");
    add(arguments, "-machine",
        "pc-q35-7.2,memory-backend=ram,max-ram-below-4g=%" PRIu64 ",sata=off,smbus=off,i8042=off", LOW_MEMORY_BYTES);
    add(arguments, "-accel", machine->uses_kvm ? "kvm" : "tcg");
    if (machine->uses_kvm && boots)
        add(arguments, "-accel", "tcg");
    add(arguments, "-cpu", "max");
    add(arguments, "-rtc", "clock=vm");
    add(arguments, "-m", "%" PRIu64 "M", machine->memory_bytes / MIB);
    add(arguments, "-object", "memory-backend-file,id=ram,size=%" PRIu64 ",mem-path=/proc/self/fd/%d,share=on",
        machine->memory_bytes, FD_MEMORY);
    add(arguments, "-chardev", "socket,id=bus,fd=%d", FD_BUS);
    add(arguments, "-device", "ivshmem-doorbell,chardev=bus,vectors=1,master=on,addr=%d", GPU_SLOT);
    add(arguments, "-chardev", "socket,id=monitor,fd=%d", FD_MONITOR);
    add(arguments, "-qmp", "chardev:monitor");
    add(arguments, "-chardev", "file,id=log,path=/proc/self/fd/%d,append=on", FD_OUTPUT);
    add(arguments, "-serial", "chardev:log");
    if (machine->has_disk) {
        add(arguments, "-drive", "id=disk,if=none,format=raw,readonly=on,file.locking=off,file=/proc/self/fd/%d",
            FD_DISK);
        add(arguments, "-device", "virtio-blk-pci,drive=disk,addr=3");
    }
    if (machine->has_network) {
        add(arguments, "-netdev", "user,id=network");
        add(arguments, "-device", "virtio-net-pci,netdev=network,romfile=,addr=4");
    }
    if (!boots) {
        add(arguments, "-incoming", "defer");
        return;
    }
    add(arguments, "-kernel", "/proc/self/fd/%d", FD_KERNEL);
    add(arguments, "-initrd", "/proc/self/fd/%d", FD_INITRAMFS);
    /* The watchdogs would take the GPU's clock, which stands still at times, for a fault. */
    add(arguments, "-append",
        "console=ttyS0 quiet panic=-1 nowatchdog tsc=reliable tsc_early_khz=%" PRIu64
        " no_timer_check rcupdate.rcu_expedited=1 "
        "mitigations=off cryptomgr.notests%s%s",
        counter_khz(), machine->has_disk ? " heddle_disk=1" : "", machine->has_network ? " heddle_network=1" : "");
}

static bool spawn(struct qemu *qemu, const struct boot_files *files, struct error *error)
{
    int bus[2] = {-1, -1}, monitor[2] = {-1, -1};
    int log = guest_log_open(files->out, error);
    if (log < 0)
        return false;
    int disk = files->disk ? open(files->disk, O_RDONLY | O_CLOEXEC) : -1;
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, bus);
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, monitor);
    qemu->bus_socket = bus[0];
    qemu->monitor = qmp_open(monitor[0]);
    struct arguments arguments;
    describe_machine(&arguments, &qemu->machine, files->kernel >= 0);
    const int given[FD_COUNT] = {-1,         log,  log,           qemu->memory_file, bus[1],
                                 monitor[1], disk, files->kernel, files->initramfs};
    if (!qemu->monitor || !introduce_device(qemu))
        error_write(error, "cannot connect to QEMU: %s", strerror(errno));
    else if ((qemu->process = child_start(arguments.items, given, FD_COUNT, SIGKILL)) < 0)
        error_write(error, "cannot start " PROGRAM ": %s; it is in Debian's package qemu-system-x86", strerror(errno));
    close(log);
    close(disk);
    close(bus[1]);
    close(monitor[1]);
    return qemu->process > 0;
}

bool qemu_start(struct qemu *qemu, const struct boot_files *files, struct error *error)
{
    json_t *kvm = spawn(qemu, files, error) && qmp_order(qemu->monitor, error, "{'execute': 'qmp_capabilities'}")
                      ? qmp_ask(qemu->monitor, "{'execute': 'query-kvm'}", -1, error)
                      : NULL;
    qemu->machine.uses_kvm = json_is_true(json_object_get(kvm, "enabled"));
    json_decref(kvm);
    return kvm && (files->kernel >= 0 || (place_register_window(qemu, error) && migrate(qemu, true, error))) &&
           qemu_resume(qemu, error);
}
