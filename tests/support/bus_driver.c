#include "support/bus_driver.h"

#include "sc/platform.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool is_memory(uint64_t address, size_t bytes)
{
    return address <= SYSTEM_BYTES && bytes <= SYSTEM_BYTES - address;
}

static bool read_memory(struct system_bus *bus, uint64_t address, void *data, size_t bytes)
{
    return is_memory(address, bytes) && memmove(data, ((struct driver *)bus)->memory + address, bytes);
}

static bool write_memory(struct system_bus *bus, uint64_t address, const void *data, size_t bytes)
{
    return is_memory(address, bytes) && memmove(((struct driver *)bus)->memory + address, data, bytes);
}

static void interrupt(struct system_bus *bus, bool is_raised)
{
    ((struct driver *)bus)->is_interrupted = is_raised;
}

static int locate_page(struct system_bus *bus, uint64_t address, uint64_t *offset)
{
    *offset = address;
    return is_memory(address, HEDDLE_SHARED_PAGE_BYTES) ? ((struct driver *)bus)->memory_file : -1;
}

static void ignore(void *listener, const char *message)
{
    (void)listener, (void)message;
}

static void detach(void *subject)
{
    struct driver *driver = subject;
    bus_device_destroy(driver->device);
    simulator_destroy(driver->simulator);
    munmap(driver->memory, SYSTEM_BYTES);
    close(driver->memory_file);
}

struct driver *driver_attach(const char *settings, bool is_timed)
{
    struct driver *driver = test_alloc(sizeof *driver);
    struct error error;
    driver->bus = (struct system_bus){read_memory, write_memory, interrupt, locate_page};
    load_test_hardware(&driver->hardware, settings);
    driver->memory_file = memfd_create("system", MFD_CLOEXEC);
    CHECK(ftruncate(driver->memory_file, SYSTEM_BYTES) == 0);
    driver->memory = mmap(NULL, SYSTEM_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, driver->memory_file, 0);
    struct simulator_options options = {
        .is_timed = is_timed, .threads = 1, .keeps_images = true, .clock_driver = &systemc_driver, .report = ignore};
    driver->simulator = simulator_create(&driver->hardware, &options, &error);
    CHECK_THAT(driver->simulator, "%s", error.message);
    driver->system = driver->simulator->system;
    driver->device = bus_device_create(driver->system, &driver->bus, &driver->registers);
    test_defer(detach, driver);
    return driver;
}

void driver_enable(struct driver *driver)
{
    struct heddle_registers *registers = &driver->registers;
    registers->control = registers->commands_written = registers->completions_read = 0;
    driver_step(driver);
    registers->command_ring = COMMAND_RING;
    registers->completion_ring = COMPLETION_RING;
    registers->ring_bytes = HEDDLE_LEAST_RING_BYTES;
    registers->control = HEDDLE_ENABLE | HEDDLE_ENABLE_INTERRUPT;
    driver->context = (uint32_t)driver_call(driver, (struct heddle_command){.kind = HEDDLE_OPEN_CONTEXT}, NULL);
}

struct driver *driver_open(const char *settings, bool is_timed)
{
    struct driver *driver = driver_attach(settings, is_timed);
    driver_enable(driver);
    return driver;
}

void driver_put(struct driver *driver, const void *data, size_t bytes)
{
    size_t start = driver->registers.commands_written % HEDDLE_LEAST_RING_BYTES,
           first = MIN(bytes, HEDDLE_LEAST_RING_BYTES - start);
    if (!data)
        return;
    memcpy(driver->memory + COMMAND_RING + start, data, first);
    memcpy(driver->memory + COMMAND_RING, (const char *)data + first, bytes - first);
    driver->registers.commands_written += heddle_padded((uint32_t)bytes);
}

void driver_step(struct driver *driver)
{
    struct error error;
    bus_device_take_commands(driver->device, 0);
    CHECK(!system_has_work(driver->system) || system_advance_to(driver->system, NEVER, &error));
    bus_device_deliver(driver->device);
}

static void get(struct driver *driver, void *data, uint32_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        ((uint8_t *)data)[i] =
            driver->memory[COMPLETION_RING + (driver->registers.completions_read + i) % HEDDLE_LEAST_RING_BYTES];
    driver->registers.completions_read += heddle_padded(bytes);
}

bool driver_take(struct driver *driver, struct heddle_completion *completion)
{
    if (driver->registers.completions_read == driver->registers.completions_written)
        return false;
    get(driver, completion, sizeof *completion);
    get(driver, driver->payload, MIN(completion->payload_bytes, sizeof driver->payload));
    return true;
}

struct heddle_completion driver_try(struct driver *driver, struct heddle_command command, const void *payload)
{
    enum { MOST_STEPS = 10000 };
    struct heddle_completion completion = {0};
    command.context = command.context ?: driver->context;
    command.tag = ++driver->last_tag;
    driver_put(driver, &command, sizeof command);
    driver_put(driver, payload, command.payload_bytes);
    for (int steps = 0; !driver_take(driver, &completion); steps++) {
        CHECK(steps < MOST_STEPS);
        driver_step(driver);
    }
    CHECK_EQ(completion.tag, command.tag);
    return completion;
}

uint64_t driver_call(struct driver *driver, struct heddle_command command, const void *payload)
{
    struct heddle_completion completion = driver_try(driver, command, payload);
    CHECK_THAT(!completion.status, "command %d has failed with %u", command.kind, completion.status);
    return completion.values[0];
}

uint64_t driver_upload(struct driver *driver, const void *data, size_t bytes)
{
    uint64_t address = driver_call(
        driver, (struct heddle_command){.kind = HEDDLE_ALLOCATE, .with.memory = {0, bytes, HEDDLE_DEVICE_MEMORY}},
        NULL);
    memcpy(driver->memory + FREE_SYSTEM_MEMORY, data, bytes);
    driver_call(driver,
                (struct heddle_command){.kind = HEDDLE_DMA_TO_DEVICE, .with.dma = {address, FREE_SYSTEM_MEMORY, bytes}},
                NULL);
    return address;
}

const uint32_t *driver_download(struct driver *driver, uint64_t address, size_t bytes)
{
    driver_call(driver, (struct heddle_command){.kind = HEDDLE_WAIT_CONTEXT}, NULL);
    driver_call(
        driver,
        (struct heddle_command){.kind = HEDDLE_DMA_FROM_DEVICE, .with.dma = {address, FREE_SYSTEM_MEMORY, bytes}},
        NULL);
    return (const uint32_t *)(void *)(driver->memory + FREE_SYSTEM_MEMORY);
}

uint32_t driver_compile(struct driver *driver, const char *ptx)
{
    struct heddle_command load = {.kind = HEDDLE_LOAD_MODULE,
                                  .with.memory = {driver_upload(driver, ptx, strlen(ptx)), strlen(ptx)}};
    uint32_t module = (uint32_t)driver_call(driver, load, NULL), kernel = 0;
    driver_call(driver, (struct heddle_command){.kind = HEDDLE_FIND_KERNEL, .handle = module, .payload_bytes = 1}, "k");
    memcpy(&kernel, driver->payload, sizeof kernel);
    return kernel;
}

void driver_launch(struct driver *driver, uint32_t kernel, uint32_t threads, uint64_t out, uint64_t in)
{
    uint64_t parameters[] = {out, in};
    struct heddle_command launch = {.context = driver->context,
                                    .kind = HEDDLE_LAUNCH,
                                    .handle = kernel,
                                    .payload_bytes = sizeof parameters,
                                    .with.launch = {{1, 1, 1}, {threads, 1, 1}, .carve_out_percent = -1}};
    driver_put(driver, &launch, sizeof launch);
    driver_put(driver, parameters, sizeof parameters);
}
