#include "support/bus_driver.h"

#include <string.h>

#define DOUBLE "ld.global.u32 %r0, [%mine]; add.u32 %r0, %r0, %r0; st.global.u32 [%mine], %r0;"

static void check_it_still_computes(struct driver *driver)
{
    uint64_t address = driver_upload(driver, (uint32_t[]){1, 20, 300}, 12);
    driver_launch(driver, driver_compile(driver, kernel_text("", DOUBLE)), 3, address, 0);
    CHECK(memcmp(driver_download(driver, address, 12), (uint32_t[]){2, 40, 600}, 12) == 0);
}

/* The offsets are those of the manual. */
TEST(bus, has_the_documented_layout)
{
    CHECK_EQ(offsetof(struct heddle_registers, time_ns), 0x18);
    CHECK_EQ(offsetof(struct heddle_registers, ring_bytes), 0x30);
    CHECK_EQ(offsetof(struct heddle_registers, doorbell), 0x40);
    CHECK_EQ(offsetof(struct heddle_command, with), 40);
    CHECK_EQ(sizeof(struct heddle_command), 120);
    CHECK_EQ(sizeof(struct heddle_completion), 64);
    CHECK(memcmp(&driver_attach(SMALL_GPU, false)->registers, "HEDL\1\0\0\0\0", 9) == 0);
}

TEST(bus, runs_kernels_as_its_rings_wrap_and_interrupts_until_it_is_heard)
{
    for (int is_timed = 0; is_timed < 2; is_timed++) {
        struct driver *driver = driver_open(SMALL_GPU, is_timed);
        while (driver->registers.commands_written < 3 * HEDDLE_LEAST_RING_BYTES)
            check_it_still_computes(driver);
        CHECK(driver->is_interrupted);
        driver_step(driver);
        CHECK(!driver->is_interrupted);
    }
}

TEST(bus, starts_nothing_before_its_stamp_and_paces_the_system_meanwhile)
{
    enum { STAMP_NS = 5000000 };
    struct error error;
    struct driver *driver = driver_open(SMALL_GPU, true);
    uint64_t address = driver_upload(driver, &(uint32_t){1}, 4);
    uint32_t kernel = driver_compile(driver, kernel_text("", DOUBLE));
    driver_call(driver, (struct heddle_command){STAMP_NS, .kind = HEDDLE_CREATE_STREAM}, NULL);
    driver_launch(driver, kernel, 1, address, 0);
    bus_device_take_commands(driver->device, 0);
    CHECK(system_advance_to(driver->system, 1000 * (uint64_t)STAMP_NS, &error));
    bus_device_deliver(driver->device);
    CHECK(driver->registers.is_pacing);
    CHECK_EQ(driver->registers.time_ns, STAMP_NS);
    CHECK_BETWEEN(driver_try(driver, (struct heddle_command){.kind = HEDDLE_WAIT_CONTEXT}, NULL).time_ns,
                  STAMP_NS + driver->hardware.launch_latency_ps / 1e3, STAMP_NS + 50000);
    CHECK(!driver->registers.is_pacing);
}

TEST(bus, answers_what_is_bad_with_an_error_and_goes_on)
{
    struct driver *driver = driver_open(SMALL_GPU, false);
    uint64_t address = driver_upload(driver, "12345678", 8);
    const struct {
        struct heddle_command command;
        enum status status;
    } cases[] = {
        {{.kind = 0xff}, STATUS_NOT_SUPPORTED},
        {{.kind = HEDDLE_PLATFORM}, STATUS_NOT_SUPPORTED},
        {{.context = 2, .kind = HEDDLE_WAIT_CONTEXT}, STATUS_INVALID_CONTEXT},
        {{.context = UINT32_MAX, .kind = HEDDLE_CLOSE_CONTEXT}, STATUS_INVALID_CONTEXT},
        {{UINT64_MAX, .kind = HEDDLE_WAIT_CONTEXT}, STATUS_INVALID_VALUE},
        {{.kind = HEDDLE_FIND_KERNEL, .payload_bytes = 8}, STATUS_INVALID_VALUE},
        {{.kind = HEDDLE_FIND_KERNEL, .payload_bytes = UINT32_MAX}, STATUS_INVALID_VALUE},
        {{.kind = HEDDLE_DMA_TO_DEVICE, .with.dma = {address, 0, 9}}, STATUS_INVALID_VALUE},
        {{.kind = HEDDLE_DMA_FROM_DEVICE, .with.dma = {address, SYSTEM_BYTES - 4, 8}}, STATUS_INVALID_VALUE},
        {{.kind = HEDDLE_DMA_FROM_DEVICE, .with.dma = {address, UINT64_MAX - 4, 8}}, STATUS_INVALID_VALUE},
        {{.kind = HEDDLE_SHARE_PAGE, .with.dma = {address, HEDDLE_SHARED_PAGE_BYTES}}, STATUS_INVALID_VALUE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_case("case %zu", i);
        CHECK_EQ(driver_try(driver, cases[i].command, NULL).status, cases[i].status);
        check_it_still_computes(driver);
    }
}

TEST(bus, breaks_on_a_ring_that_is_not_memory_until_it_is_switched_off)
{
    struct driver *driver = driver_attach(SMALL_GPU, false);
    driver->registers.command_ring = SYSTEM_BYTES;
    driver->registers.ring_bytes = HEDDLE_LEAST_RING_BYTES;
    driver->registers.commands_written = sizeof(struct heddle_command);
    driver->registers.control = HEDDLE_ENABLE | HEDDLE_ENABLE_INTERRUPT;
    driver_step(driver);
    CHECK(driver->registers.state == HEDDLE_BROKEN && driver->is_interrupted);
    driver_enable(driver);
    check_it_still_computes(driver);
}

TEST(bus, shares_a_page_with_what_it_held_until_the_context_closes)
{
    struct driver *driver = driver_open(SMALL_GPU, true);
    uint32_t *page = (uint32_t *)(void *)(driver->memory + SYSTEM_BYTES / 2);
    uint64_t address = driver_call(
        driver, (struct heddle_command){.kind = HEDDLE_ALLOCATE, .with.memory = {0, 4, MEMORY_PINNED}}, NULL);
    driver_launch(driver, driver_compile(driver, kernel_text("", "st.global.u32 [%out], 7;")), 1, address, 0);
    driver_call(driver, (struct heddle_command){.kind = HEDDLE_WAIT_CONTEXT}, NULL);
    driver_call(driver, (struct heddle_command){.kind = HEDDLE_SHARE_PAGE, .with.dma = {address, SYSTEM_BYTES / 2}},
                NULL);
    CHECK_EQ(*page, 7);
    driver_launch(driver, driver_compile(driver, kernel_text("", "again: red.global.add.u32 [%out], 1; bra again;")), 1,
                  address, 0);
    while (*page == 7)
        driver_step(driver);
    driver_call(driver, (struct heddle_command){.kind = HEDDLE_CLOSE_CONTEXT}, NULL);
    uint32_t last = *page;
    CHECK(!system_has_work(driver->system));
    driver_enable(driver);
    check_it_still_computes(driver);
    CHECK_EQ(*page, last);
}

TEST(bus, loses_no_completion_to_a_driver_that_reads_late)
{
    enum { COMMANDS = 6000 };
    struct driver *driver = driver_open(SMALL_GPU, false);
    struct heddle_completion completion;
    for (uint32_t sent = 0, answered = 0; answered < COMMANDS; driver_step(driver)) {
        uint32_t unread = driver->registers.commands_written - driver->registers.commands_read;
        if (sent < COMMANDS && unread + sizeof(struct heddle_command) <= HEDDLE_LEAST_RING_BYTES)
            driver_put(driver, &(struct heddle_command){0, driver->context, .kind = COMMAND_DESCRIBE, .tag = ++sent},
                       sizeof(struct heddle_command));
        else
            while (driver_take(driver, &completion))
                CHECK_EQ(completion.tag, ++answered);
    }
}

/* Wholly random words would all be refused at once. */
static uint64_t plausible_word(uint64_t address, uint64_t pinned)
{
    const uint64_t words[] = {0,
                              0,
                              1,
                              1,
                              2,
                              4,
                              32,
                              1 | UINT64_C(1) << 32,
                              PAGE_BYTES,
                              address,
                              pinned,
                              SYSTEM_BYTES / 2,
                              UINT64_MAX,
                              test_random() % 4096,
                              test_random(),
                              test_random() >> test_random() % 64};
    return words[test_random() % COUNT_OF(words)];
}

static void put_random_command(struct driver *driver, uint64_t address, uint64_t pinned)
{
    struct heddle_command command = {.context = test_random() % 16 ? driver->context : (uint32_t)test_random() % 4,
                                     .kind = (uint16_t)(test_random() % 16 ? test_random() % (COMMAND_KINDS + 1)
                                                                           : HEDDLE_OPEN_CONTEXT + test_random() % 7),
                                     .flags = (uint16_t)(test_random() % 16),
                                     .tag = (uint32_t)(test_random() % 64),
                                     .payload_bytes = (uint32_t)(test_random() % 3 * 8),
                                     .stream = (uint32_t)(test_random() % 3),
                                     .handle = (uint32_t)(test_random() % 3)};
    for (size_t i = 0; i < COUNT_OF(command.with.words); i++)
        command.with.words[i] = plausible_word(address, pinned);
    driver_put(driver, &command, sizeof command);
    driver_put(driver, (uint64_t[]){plausible_word(address, pinned), plausible_word(address, pinned)},
               command.payload_bytes);
}

TEST(bus, survives_random_rings_and_registers)
{
    for (int round = 0; round < 120; round++) {
        static struct driver *driver;
        driver = round % 60 ? driver : driver_open(SMALL_GPU, round);
        uint64_t address = driver_upload(driver, driver->memory + SYSTEM_BYTES / 2, 4096);
        uint64_t pinned = driver_call(
            driver, (struct heddle_command){.kind = HEDDLE_ALLOCATE, .with.memory = {0, 4096, MEMORY_PINNED}}, NULL);
        uint32_t kernel = driver_compile(driver, kernel_text("", DOUBLE));
        for (int step = 0; step < 200; step++) {
            uint64_t choice = test_random() % 400;
            if (choice == 0)
                ((uint8_t *)&driver->registers)[test_random() % sizeof driver->registers] = (uint8_t)test_random();
            else if (choice == 1)
                driver_put(driver, (uint64_t[]){test_random(), test_random()}, test_random() % 17);
            else if (choice < 20)
                driver_launch(driver, kernel, 64, plausible_word(address, pinned), 0);
            else
                put_random_command(driver, address, pinned);
            if (test_random() % 4 == 0)
                driver_step(driver);
            driver->registers.completions_read = driver->registers.completions_written;
        }
        driver_enable(driver);
        check_it_still_computes(driver);
    }
}
