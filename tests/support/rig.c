#include "support/rig.h"

#include <stdio.h>
#include <stdlib.h>

void load_test_hardware(struct hardware *hardware, const char *settings)
{
    struct error error;
    char *rest = test_format("%s", settings);
    CHECK_THAT(hardware_load(hardware, strsep(&rest, " "), SOURCE_FOLDER "/xml", &error), "%s", error.message);
    while (rest)
        CHECK_THAT(hardware_set(hardware, strsep(&rest, " "), &error), "%s", error.message);
    CHECK_THAT(simulator_check_hardware(hardware, &error), "%s", error.message);
}

static void keep_message(void *rig, const char *message)
{
    error_append(&((struct rig *)rig)->messages, "%s\n", message);
}

static void close_rig(void *rig)
{
    simulator_destroy(((struct rig *)rig)->simulator);
}

struct rig *rig_assemble(const char *settings, struct simulator_options options)
{
    struct rig *rig = test_alloc(sizeof *rig);
    struct error error;
    load_test_hardware(&rig->hardware, settings);
    if (!options.clock_driver)
        options.clock_driver = &systemc_driver;
    options.report = keep_message;
    options.listener = rig;
    CHECK_THAT(rig->simulator = simulator_create(&rig->hardware, &options, &error), "%s", error.message);
    rig->system = rig->simulator->system;
    test_defer(close_rig, rig);
    return rig;
}

void rig_connect(struct rig *rig)
{
    struct error error;
    CHECK_THAT(direct_open(&rig->direct, rig->system, &error), "%s", error.message);
}

struct rig *rig_open(const char *settings, struct simulator_options options)
{
    struct rig *rig = rig_assemble(settings, options);
    rig_connect(rig);
    return rig;
}

struct rig *rig_for_engine(int index)
{
    static const char *const names[ENGINES] = {"one thread", "two threads", "timing mode"};
    if (index >= ENGINES)
        return NULL;
    test_case("%s", names[index]);
    struct rig *rig = rig_open(SMALL_GPU, index == ENGINE_TIMED        ? TIMED
                                          : index == ENGINE_ONE_THREAD ? ONE_THREAD
                                                                       : FUNCTIONAL);
    rig->engine = index;
    return rig;
}

struct buffer rig_buffer(struct rig *rig, size_t bytes)
{
    uint64_t address = direct_allocate(&rig->direct, MEMORY_DEVICE, NULL, bytes);
    CHECK(address);
    return (struct buffer){address, direct_view(&rig->direct, address)};
}

const char *kernel_text(const char *declarations, const char *body)
{
    return test_format(".version 8.0 .target sm_90 .address_size 64 %s "
                       ".visible .entry k(.param .u64 out, .param .u64 in) { "
                       ".reg .pred %%p<8>; .reg .b16 %%h<8>; .reg .b32 %%r<16>, %%i; .reg .f32 %%f<8>; "
                       ".reg .b64 %%d<8>, %%out, %%in, %%mine; "
                       "ld.param.u64 %%out, [out]; ld.param.u64 %%in, [in]; "
                       "mov.u32 %%r0, %%ctaid.x; mov.u32 %%r1, %%ntid.x; mov.u32 %%r2, %%tid.x; "
                       "mad.lo.u32 %%i, %%r0, %%r1, %%r2; mad.wide.u32 %%mine, %%i, 4, %%out;\n%s\nret; }",
                       declarations, body);
}

/* For the fuzzer, which asks for them by naming a folder. */
static void keep_as_seed(const char *ptx)
{
    const char *folder = getenv("HEDDLE_TEST_CORPUS");
    uint64_t hash = 0;
    for (const char *at = ptx; folder && *at; at++)
        hash = scramble(hash + (uint8_t)*at);
    FILE *file = folder ? fopen(test_format("%s/%016llx.ptx", folder, (unsigned long long)hash), "w") : NULL;
    if (file) {
        fputs(ptx, file);
        fclose(file);
    }
}

enum status rig_compile(struct rig *rig, const char *ptx, uint32_t *kernel)
{
    keep_as_seed(ptx);
    uint32_t module = 0;
    const struct kernel_description *description = NULL;
    enum status status = direct_load_module(&rig->direct, "test.ptx", text_of(ptx), &module);
    if (status == STATUS_OK &&
        (status = direct_find_kernel(&rig->direct, module, text_of("k"), &description)) == STATUS_OK)
        *kernel = description->handle;
    return status;
}

enum status rig_queue(struct rig *rig, uint32_t kernel, struct shape shape, uint64_t out, uint64_t in)
{
    uint64_t parameters[] = {out, in};
    struct command command = {
        COMMAND_LAUNCH, .payload_bytes = sizeof parameters, .stream = shape.stream, .handle = kernel,
        .launch = {shape.grid, shape.block, shape.shared_bytes, UINT32_MAX, -1, .cluster = shape.cluster}};
    return direct_call(&rig->direct, command, parameters);
}

enum status rig_wait(struct rig *rig)
{
    return direct_call(&rig->direct, (struct command){COMMAND_WAIT_CONTEXT}, NULL);
}

enum status rig_run(struct rig *rig, const char *ptx, struct shape shape, uint64_t out, uint64_t in)
{
    uint32_t kernel = 0;
    enum status status = rig_compile(rig, ptx, &kernel);
    if (status == STATUS_OK)
        status = rig_queue(rig, kernel, shape, out, in);
    return status == STATUS_OK ? rig_wait(rig) : status;
}

uint32_t *rig_result(struct rig *rig, const char *declarations, const char *body, struct shape shape)
{
    struct buffer out = rig_buffer(rig, 4 * extent_volume(shape.grid) * extent_volume(shape.block) + 4096);
    CHECK_OK(rig, rig_run(rig, kernel_text(declarations, body), shape, out.address, rig_buffer(rig, 4096).address));
    return out.words;
}

uint64_t rig_call(struct rig *rig, struct command command)
{
    CHECK_EQ(direct_call(&rig->direct, command, NULL), STATUS_OK);
    return rig->direct.reply.values[0];
}

const struct kernel_record *rig_record(struct rig *rig, size_t age)
{
    const struct results *results = system_results(rig->system);
    CHECK(age < results->records.count);
    return results->records.items[results->records.count - 1 - age];
}

uint64_t rig_cycles(struct rig *rig)
{
    return rig_record(rig, 0)->end_cycle - rig_record(rig, 0)->start_cycle;
}
