#include "device/work/launch.h"
#include "support/rig.h"

#define COUNTING_KERNEL kernel_text("", "red.global.add.u32 [%out], 1;")

/* A client that writes down what it hears. */
struct diary {
    struct hooks hooks;
    struct error text;
};

static void note(struct hooks *hooks, const char *event)
{
    error_append(&CONTAINER_OF(hooks, struct diary, hooks)->text, "%s ", event);
}

static void note_queued(struct hooks *hooks, struct kernel_launch *launch)
{
    CHECK(!launch->grid && !launch->hook_data[hooks->index]);
    launch->hook_data[hooks->index] = hooks;
    note(hooks, "queued");
}

static void note_ready(struct hooks *hooks, struct kernel_launch *launch)
{
    CHECK(launch->stream->first == work_of_launch(launch));
    note(hooks, "ready");
}

static struct engine *note_choice(struct hooks *hooks, struct kernel_launch *launch)
{
    (void)launch;
    note(hooks, "choose");
    return NULL;
}

static void note_starting(struct hooks *hooks, struct kernel_launch *launch)
{
    CHECK(!launch->grid);
    note(hooks, "starting");
}

static bool note_created(struct hooks *hooks, struct kernel_launch *launch)
{
    CHECK(launch_of(&launch->grid->launch) == launch && !launch->grid->ctas_started);
    note(hooks, "created");
    return true;
}

static void note_ended(struct hooks *hooks, struct kernel_launch *launch)
{
    CHECK(grid_is_done(launch->grid));
    note(hooks, "ended");
}

static void note_destroyed(struct hooks *hooks, struct kernel_launch *launch)
{
    CHECK(launch->grid);
    note(hooks, "destroyed");
}

static void note_concluded(struct hooks *hooks, struct kernel_launch *launch)
{
    CHECK(launch->hook_data[hooks->index] == hooks);
    note(hooks, launch->record->completed ? "completed" : "dropped");
}

static struct diary *new_diary(void)
{
    struct diary *diary = test_alloc(sizeof *diary);
    *diary = (struct diary){.hooks = {.launch_queued = note_queued,
                                      .launch_ready = note_ready,
                                      .choose_engine = note_choice,
                                      .launch_starting = note_starting,
                                      .grid_created = note_created,
                                      .grid_ended = note_ended,
                                      .grid_destroyed = note_destroyed,
                                      .launch_concluded = note_concluded}};
    return diary;
}

/* A rig with one or two further clients, which must outlive it. */
static struct rig *rig_with(struct simulator_options options, struct hooks *first, struct hooks *second)
{
    struct rig *rig = rig_assemble(SMALL_GPU, options);
    system_add_hooks(rig->system, first);
    if (second)
        system_add_hooks(rig->system, second);
    rig_connect(rig);
    return rig;
}

static struct hooks *lasting(struct hooks hooks)
{
    struct hooks *copy = test_alloc(sizeof *copy);
    *copy = hooks;
    return copy;
}

TEST(hooks, each_client_hears_a_launchs_life_in_order_and_has_its_own_data)
{
    struct diary *one = new_diary();
    struct diary *other = new_diary();
    rig_result(rig_with(FUNCTIONAL, &one->hooks, &other->hooks), "", "", SHAPE(2, 32));
    CHECK_SAME_TEXT(one->text.message, "queued ready choose starting created ended destroyed completed ");
    CHECK_SAME_TEXT(other->text.message, one->text.message);
}

TEST(hooks, a_client_is_not_asked_for_an_engine_once_an_earlier_one_has_chosen)
{
    struct diary *diary = new_diary();
    rig_result(rig_with(TIMED, &diary->hooks, NULL), "", "", SHAPE(2, 32));
    CHECK_SAME_TEXT(diary->text.message, "queued ready starting created ended destroyed completed ");
}

TEST(hooks, a_launch_behind_a_fault_is_still_concluded)
{
    struct diary *diary = new_diary();
    struct rig *rig = rig_with(FUNCTIONAL, &diary->hooks, NULL);
    uint32_t kernel = 0;
    CHECK_OK(rig, rig_compile(rig, kernel_text("", "trap;"), &kernel));
    for (int i = 0; i < 2; i++)
        CHECK_OK(rig, rig_queue(rig, kernel, SHAPE(1, 1), 0, 0));
    CHECK_EQ(rig_wait(rig), STATUS_LAUNCH_FAILURE);
    CHECK_SAME_TEXT(diary->text.message,
                    "queued queued ready choose starting created ended destroyed dropped dropped ");
}

static void leave_even_launches_untimed(struct hooks *hooks, struct kernel_launch *launch)
{
    (void)hooks;
    if (launch->program_number % 2 == 0)
        launch->fidelity = FIDELITY_VALUES;
}

TEST(hooks, one_clients_fidelity_decides_anothers_engine_and_time_goes_on)
{
    struct rig *rig = rig_with(TIMED, lasting((struct hooks){.launch_ready = leave_even_launches_untimed}), NULL);
    for (int number = 1; number <= 4; number++) {
        uint64_t before_ps = rig->system->now_ps;
        rig_result(rig, "", "", SHAPE(2, 32));
        CHECK_EQ(rig_record(rig, 0)->is_timed, number % 2);
        CHECK(rig_record(rig, 0)->start_cycle > device_cycle_at(rig->system->gpu, before_ps));
    }
}

static void make_first_grid_a_trial(struct hooks *hooks, struct kernel_launch *launch)
{
    launch->is_trial = !launch->hook_data[hooks->index];
    launch->hook_data[hooks->index] = hooks;
}

TEST(hooks, a_launch_starts_again_after_a_trial)
{
    struct diary *diary = new_diary();
    struct rig *rig =
        rig_with(FUNCTIONAL, lasting((struct hooks){.launch_starting = make_first_grid_a_trial}), &diary->hooks);
    struct buffer count = rig_buffer(rig, 4);
    CHECK_OK(rig, rig_run(rig, COUNTING_KERNEL, SHAPE(1, 1), count.address, 0));
    CHECK_EQ(count.words[0], 2);
    CHECK_SAME_TEXT(diary->text.message, "queued ready choose starting created ended destroyed "
                                         "choose starting created ended destroyed completed ");
}

static void last_until_one_second(struct hooks *hooks, struct kernel_launch *launch)
{
    (void)hooks;
    launch_delay_end(launch, PS_PER_SECOND);
}

TEST(hooks, a_client_can_make_a_launch_last_longer)
{
    struct rig *rig = rig_with(FUNCTIONAL, lasting((struct hooks){.grid_ended = last_until_one_second}), NULL);
    rig_result(rig, "", "", SHAPE(1, 1));
    CHECK_EQ(rig_record(rig, 0)->end_cycle, rig->hardware.sm.hertz);
}

/* Keeps the first launch back until another has finished. */
static bool wait_for_second_launch(struct hooks *hooks, struct context *context, const struct stream *stream)
{
    (void)hooks;
    const struct work *work = stream->first;
    return work->kind == WORK_KERNEL && work->launch.number == 1 && !context->system->results.finished.count;
}

TEST(hooks, a_client_can_put_work_off)
{
    struct rig *rig = rig_with(FUNCTIONAL, lasting((struct hooks){.work_must_wait = wait_for_second_launch}), NULL);
    uint32_t kernel = 0;
    CHECK_OK(rig, rig_compile(rig, kernel_text("", ""), &kernel));
    for (int i = 0; i < 2; i++) {
        struct shape shape = SHAPE(1, 1);
        shape.stream = (uint32_t)rig_call(rig, (struct command){.kind = COMMAND_CREATE_STREAM});
        CHECK_OK(rig, rig_queue(rig, kernel, shape, 0, 0));
    }
    CHECK_OK(rig, rig_wait(rig));
    CHECK(rig_record(rig, 1)->completed && rig_record(rig, 1)->start_cycle >= rig_record(rig, 0)->end_cycle);
}

static bool take_faults(struct hooks *hooks, struct context *context, const struct program_error *error)
{
    (void)context;
    note(hooks, error->message);
    return error->kind == PROGRAM_KERNEL_FAULTED;
}

TEST(hooks, the_device_reports_only_the_errors_that_no_client_does)
{
    struct diary *diary = new_diary();
    diary->hooks = (struct hooks){.program_error = take_faults};
    struct rig *rig = rig_with(FUNCTIONAL, &diary->hooks, NULL);
    CHECK(rig_run(rig, kernel_text("", ""), SHAPE(1, 4096), 0, 0) != STATUS_OK);
    CHECK_CONTAINS(rig->messages.message, "kernel k cannot be launched");
    CHECK_CONTAINS(diary->text.message, "kernel k cannot be launched");
    rig->messages.message[0] = '\0';
    CHECK_EQ(rig_run(rig, kernel_text("", "trap;"), SHAPE(1, 1), 0, 0), STATUS_LAUNCH_FAILURE);
    CHECK_CONTAINS(diary->text.message, "trap");
    CHECK_SAME_TEXT(rig->messages.message, "");
}

static bool note_opened(struct hooks *hooks, struct context *context)
{
    context->hook_data[hooks->index] = "context";
    note(hooks, "opened");
    return true;
}

static void note_program_ended(struct hooks *hooks, struct context *context)
{
    (void)context;
    note(hooks, "left");
}

static void note_kernel_destroyed(struct hooks *hooks, struct loaded_kernel *kernel)
{
    (void)kernel;
    note(hooks, "kernel");
}

static void note_context_destroyed(struct hooks *hooks, struct context *context)
{
    note(hooks, context->hook_data[hooks->index]);
}

TEST(hooks, a_client_can_free_its_data_as_kernels_and_contexts_go)
{
    struct diary *diary = new_diary();
    diary->hooks = (struct hooks){.context_opened = note_opened,
                                  .program_ended = note_program_ended,
                                  .kernel_destroyed = note_kernel_destroyed,
                                  .context_destroyed = note_context_destroyed};
    struct rig *rig = rig_with(FUNCTIONAL, &diary->hooks, NULL);
    rig_result(rig, "", "", SHAPE(1, 1));
    context_close(rig->direct.context);
    CHECK_SAME_TEXT(diary->text.message, "opened left kernel context ");
}

/* An engine that runs nothing, and takes a microsecond for each CTA. */
struct skipper {
    struct hooks hooks;
    struct engine engine;
};

enum { SKIPPED_CTA_PS = 1000000 };

static uint64_t skip_ctas(struct engine *engine, uint64_t now_ps, uint64_t limit_ps)
{
    struct grid *grid = engine->grids;
    if (!grid)
        return limit_ps;
    uint64_t *advances = grid->engine_state;
    (*advances)++;
    grid->ctas_started = *advances;
    grid->retired_a_cta = true;
    return now_ps + SKIPPED_CTA_PS;
}

static bool always_has_room(const struct engine *engine, const struct grid *grid)
{
    (void)engine, (void)grid;
    return true;
}

static void keep_engine(struct engine *engine)
{
    (void)engine;
}

static struct engine *skip_second_launch(struct hooks *hooks, struct kernel_launch *launch)
{
    return launch->number == 2 ? &CONTAINER_OF(hooks, struct skipper, hooks)->engine : NULL;
}

TEST(hooks, a_client_can_bring_an_engine_that_the_device_has_never_heard_of)
{
    struct skipper *skipper = test_alloc(sizeof *skipper);
    *skipper = (struct skipper){.hooks = {.choose_engine = skip_second_launch},
                                .engine = {.advance = skip_ctas,
                                           .has_room_for = always_has_room,
                                           .destroy = keep_engine,
                                           .grid_state_bytes = sizeof(uint64_t)}};
    struct rig *rig = rig_with(FUNCTIONAL, &skipper->hooks, NULL);
    device_adopt_engine(rig->system->gpu, &skipper->engine);
    struct buffer count = rig_buffer(rig, 4);
    for (int i = 0; i < 3; i++)
        CHECK_OK(rig, rig_run(rig, COUNTING_KERNEL, SHAPE(5, 1), count.address, 0));
    CHECK_EQ(count.words[0], 10);
    const struct kernel_record *skipped = rig_record(rig, 1);
    uint64_t cycles = device_cycle_at(rig->system->gpu, 5 * (uint64_t)SKIPPED_CTA_PS);
    CHECK_BETWEEN(skipped->end_cycle - skipped->start_cycle, cycles - 1, cycles + 1);
    CHECK(rig_record(rig, 0)->start_cycle >= skipped->end_cycle);
}
