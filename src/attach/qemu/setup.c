/* From the options to a running guest. */
#include "attach/process/server.h"
#include "attach/qemu/child.h"
#include "attach/qemu/system.h"
#include "base/host/file.h"
#include "protocol/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The guest has this beside its copy of the shared folder, unless it is told otherwise. */
#define DEFAULT_MEMORY_BYTES (2 * GIB)
#define SYSTEM_MEMORY_BYTES (192 * MIB)
#define MOST_SHARED_BYTES (4 * GIB)

static uint8_t *view(struct system_bus *bus, uint64_t address, size_t bytes)
{
    const struct qemu *qemu = &((struct full_system *)bus)->qemu;
    uint64_t offset = qemu_locate(qemu, address, bytes);
    return offset == NEVER ? NULL : qemu->memory + offset;
}

static bool read_memory(struct system_bus *bus, uint64_t address, void *data, size_t bytes)
{
    const uint8_t *from = view(bus, address, bytes);
    return from && memmove(data, from, bytes);
}

static bool write_memory(struct system_bus *bus, uint64_t address, const void *data, size_t bytes)
{
    uint8_t *to = view(bus, address, bytes);
    return to && memmove(to, data, bytes);
}

static void interrupt(struct system_bus *bus, bool is_raised)
{
    if (is_raised)
        eventfd_write(((struct full_system *)bus)->qemu.interrupt, 1);
}

static int locate_page(struct system_bus *bus, uint64_t address, uint64_t *offset)
{
    const struct qemu *qemu = &((struct full_system *)bus)->qemu;
    *offset = qemu_locate(qemu, address, HEDDLE_SHARED_PAGE_BYTES);
    return *offset == NEVER ? -1 : qemu->memory_file;
}

bool system_assemble(struct full_system *system, struct machine machine, struct error *error)
{
    system->bus = (struct system_bus){read_memory, write_memory, interrupt, locate_page, serve_platform};
    return qemu_create(&system->qemu, machine, error) &&
           ((system->port = port_create(system->gpu_system, &system->bus, system->qemu.registers)) ||
            error_set(error, "out of memory"));
}

/* A shell takes neither a byte order mark nor carriage returns. */
static bool read_script(struct full_system *system, struct error *error)
{
    const char *path = system->options->script;
    if (!file_read(path, &system->script, &system->script_bytes, error)) {
        error_prepend(error, "--script ");
        return false;
    }
    char *text = system->script;
    if (memchr(text, '\0', system->script_bytes))
        return error_set(
            error, "--script %s is not a shell script in UTF-8; put a program in --share, and start it from a script",
            path);
    size_t kept = 0;
    for (size_t i = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; i < system->script_bytes; i++)
        if (text[i] != '\r' || text[i + 1] != '\n')
            text[kept++] = text[i];
    system->script_bytes = kept;
    return true;
}

static bool check_file(const char *option, const char *path, char absolute[PATH_MAX], struct error *error)
{
    return !path || (realpath(path, absolute) && access(absolute, R_OK) == 0) ||
           error_set(error, "%s %s: %s", option, path, strerror(errno));
}

static bool check_disk(const char *path, struct error *error)
{
    char start[4] = "";
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool is_raw =
        !path || (read(file, start, sizeof start) == sizeof start && memcmp(start, "QFI\xfb", sizeof start) != 0);
    close(file);
    return is_raw || error_set(error, "--disk %s is not a raw image; \"qemu-img convert -O raw\" makes one", path);
}

static bool assemble_new(struct full_system *system, struct error *error)
{
    const struct fs_options *options = system->options;
    uint64_t shared_bytes = 0;
    if (!share_measure(&system->share,
                       options->memory_bytes ? options->memory_bytes - SYSTEM_MEMORY_BYTES : MOST_SHARED_BYTES,
                       &shared_bytes, error))
        return false;
    system->task = options->script ? TASK_SCRIPT : isatty(STDIN_FILENO) ? TASK_SHELL_ON_TERMINAL : TASK_SHELL;
    if (options->accelerator == ACCELERATOR_KVM && !qemu_can_use_kvm())
        return error_set(error, "--accel kvm needs /dev/kvm, and a processor with VT-x or AMD-V");
    return system_assemble(
        system,
        (struct machine){round_up(options->memory_bytes ?: DEFAULT_MEMORY_BYTES + shared_bytes, 2 * MIB),
                         options->accelerator != ACCELERATOR_TCG && qemu_can_use_kvm(), options->has_network,
                         options->disk},
        error);
}

/* Gives the signal to stop that came first, or 0. */
static int await_child(pid_t child, int *status)
{
    sigset_t awaited = block_stop_signals();
    sigaddset(&awaited, SIGCHLD);
    int interruption = 0;
    while (waitpid(child, status, WNOHANG) == 0) {
        int signal = sigwaitinfo(&awaited, NULL);
        if (signal > 0 && signal != SIGCHLD) {
            interruption = signal;
            kill(-child, SIGTERM);
        }
    }
    return interruption;
}

static bool make_image(const struct full_system *system, struct boot_files *files, struct fs_outcome *outcome,
                       struct error *error)
{
    const struct fs_options *options = system->options;
    char script[PATH_MAX + 32], kernel[PATH_MAX] = "", build[PATH_MAX] = "";
    outcome->was_refused = !check_file("--kernel", options->kernel, kernel, error) ||
                           !check_file("--kernel-build", options->kernel_build, build, error);
    if (outcome->was_refused)
        return false;
    snprintf(script, sizeof script, "%s/guest/make-image", options->library_folder);
    files->kernel = memfd_create("heddle-kernel", MFD_CLOEXEC);
    files->initramfs = memfd_create("heddle-initramfs", MFD_CLOEXEC);
    char *arguments[] = {"bash", script, (char *)options->library_folder,
                         kernel, build,  options->disk || options->has_network ? "modules" : "",
                         NULL};
    pid_t child = child_start(arguments, (int[]){-1, files->initramfs, STDERR_FILENO, files->kernel}, 4, SIGTERM);
    int status = -1;
    if (child > 0)
        outcome->interruption = await_child(child, &status);
    return (status == 0 && !outcome->interruption) || error_set(error, "the guest's image was not made");
}

bool system_start(struct full_system *system, struct fs_outcome *outcome, struct error *error)
{
    const struct fs_options *options = system->options;
    outcome->was_refused =
        !guest_log_may_replace(options->out, error) || (options->script && !read_script(system, error)) ||
        (options->share && !share_open(&system->share, options->share, options->out, error)) ||
        !check_file("--disk", options->disk, system->disk, error) || !check_disk(options->disk, error) ||
        !(options->checkpoint ? checkpoint_load(system, error) : assemble_new(system, error));
    if (outcome->was_refused)
        return false;
    checkpoint_remove_drafts(options->out);
    stat(options->out, &system->results.results);
    system->results.root = open(options->out, O_PATH | O_CLOEXEC);
    struct boot_files files = {-1, -1, system->qemu.machine.has_disk ? system->disk : NULL, options->out};
    bool started =
        (options->checkpoint || make_image(system, &files, outcome, error)) && qemu_start(&system->qemu, &files, error);
    close(files.kernel);
    close(files.initramfs);
    return started && (options->accelerator != ACCELERATOR_KVM || system->qemu.machine.uses_kvm ||
                       error_set(error, "--accel kvm: QEMU cannot use KVM here"));
}
