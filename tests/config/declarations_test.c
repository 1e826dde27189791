/* The rows by which components declare their parameters, their defaults and their rules. */
#include "config/rules.h"
#include "support/rig.h"

#include <stdlib.h>
#include <sys/stat.h>

/* Loads a GPU, and applies settings that are separated by spaces. */
static struct hardware *load(const char *gpu, const char *settings)
{
    struct hardware *hardware = test_alloc(sizeof *hardware);
    struct error error;
    CHECK_THAT(hardware_load(hardware, gpu, SOURCE_FOLDER "/xml", &error), "%s", error.message);
    char *rest = test_format("%s", settings);
    for (const char *setting = strsep(&rest, " "); setting && setting[0]; setting = strsep(&rest, " "))
        CHECK_THAT(hardware_set(hardware, setting, &error), "%s", error.message);
    return hardware;
}

static const char *identity_of(const struct hardware *hardware)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    CHECK(stream);
    hardware_write_identity(stream, hardware);
    fclose(stream);
    test_defer(free, text);
    return text;
}

TEST(declarations, give_each_parameter_a_path_and_a_field_of_its_own)
{
    FOR_EACH_PARAMETER(parameter) {
        test_case("%s", parameter->path);
        CHECK(parameter->description[0] && parameter->least <= parameter->most);
        CHECK(parameter_find(text_of(parameter->path)) == parameter);
        for (const struct parameter *earlier = parameter_table; earlier < parameter; earlier++)
            CHECK_THAT(earlier->offset != parameter->offset, "it has the field of %s", earlier->path);
    }
}

TEST(declarations, a_setting_changes_its_own_field_and_no_other)
{
    struct hardware *expected = load("a100", "");
    expected->sm.units[UNIT_SFU].latency_cycles = 77;
    expected->dram.timing.rcd = 9;
    expected->ptxas.divide.unit = UNIT_FP64;
    const struct hardware *set = load("a100", "sm.sfu.latency=77 dram.timing.rcd=9 ptxas.divide.unit=FP64");
    CHECK(memcmp(set, expected, offsetof(struct hardware, noc_lists)) == 0);
}

TEST(declarations, a_wrong_choice_is_refused_with_the_right_ones)
{
    struct error error;
    CHECK(!hardware_set(load("a100", ""), "ptxas.move.unit=fp16", &error));
    CHECK_CONTAINS(error.message, "ptxas.move.unit=\"fp16\": it must be one of int, fp32, fp64, sfu, tensor, multiply");
}

TEST(defaults, follow_the_last_compute_capability_that_is_set)
{
    CHECK_EQ(load("v100", "")->ptxas.scales_shared_addresses, false);
    CHECK_EQ(load("a100", "")->ptxas.scales_shared_addresses, true);
    CHECK_EQ(load("h100", "")->ptxas.scales_shared_addresses, false);
    CHECK_EQ(load("h100", "")->ptxas.convert_pair.unit, UNIT_INT);
    CHECK_EQ(load("h100", "compute-capability=7.5")->ptxas.convert_pair.unit, UNIT_SFU);
    CHECK_EQ(load(test_file("x.xml", "<gpu extends='v100' compute-capability='8.6'/>"), "")->ptxas.convert_pair.beats,
             2);
    CHECK_EQ(load(SOURCE_FOLDER "/tests/samples/hardware-1.xml", "")->ptxas.scales_shared_addresses, true);
}

TEST(defaults, give_way_to_a_value_that_was_given)
{
    const char *path = test_file("x.xml", "<gpu extends='a100'><ptxas scales-shared-addresses='true'/></gpu>");
    CHECK_EQ(load(path, "compute-capability=9.0")->ptxas.scales_shared_addresses, true);
}

TEST(defaults, by_generation_are_checked_as_a_hardware_file_is)
{
    static const char *const cases[][2] = {
        {"<generation since='8.0'>\n<ptxas longest-predicted='3'/></generation>", "generations.xml:2: <ptxas> has no"},
        {"<generation since='8.0'><ptxas longest-predicated='900'/></generation>", "it must be from 0 to 200"},
        {"<generation><ptxas longest-predicated='3'/></generation>", "with a compute capability"},
    };
    CHECK(mkdir(test_format("%s/defaults", test_folder()), 0777) == 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        test_file("defaults/generations.xml", test_format("<generations>%s</generations>", cases[i][0]));
        CHECK(
            !hardware_load(test_alloc(sizeof(struct hardware)), SOURCE_FOLDER "/xml/v100.xml", test_folder(), &error));
        CHECK_CONTAINS(error.message, cases[i][1]);
    }
}

/* The sample is what an older Heddle wrote, and so the text by which its sweeps knew that hardware. */
TEST(identity, of_stored_hardware_does_not_change_when_parameters_are_added)
{
    const char *sample = SOURCE_FOLDER "/tests/samples/hardware-2.xml";
    CHECK_SAME_TEXT(identity_of(load(sample, "")), test_read(sample, NULL));
    CHECK_SAME_TEXT(identity_of(load(sample, "ptxas.unroll.body=56")), test_read(sample, NULL));
    CHECK_CONTAINS(identity_of(load(sample, "ptxas.unroll.body=57")), "<unroll body=\"57\"/>");
}

static void example_rules(const struct hardware *hardware, struct findings *findings)
{
    if (hardware->l2.ways == 3)
        rule_no_effect(findings, "l2.latency dram.timing.", "l2.ways", "three is odd");
    if (hardware->sm.count == 5)
        rule_no_effect(findings, "sm.clock", "", "five is odd");
    if (hardware->sm.count > hardware->l2.slices * 10)
        rule_impossible(findings, "sm.count l2.slices", "too few slices");
}

TEST(rules, report_the_impossible_first_and_then_the_earliest_setting_with_no_effect)
{
    static const char *const cases[][2] = {
        {"l2.ways=3 dram.timing.cl=7",
         "--set: dram.timing.cl=\"7\" cannot take effect with l2.ways=\"3\": three is odd"},
        {"l2.ways=3 l2.latency=7 sm.count=5 sm.clock=1GHz",
         "--set: sm.clock=\"1 GHz\" cannot take effect: five is odd"},
        {"l2.ways=3 l2.latency=7 l2.slices=2", "--set: too few slices: sm.count=\"108\" l2.slices=\"2\""},
    };
    struct error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK(!hardware_check_rules(load("a100", cases[i][0]), example_rules, &error));
        CHECK_SAME_TEXT(error.message, cases[i][1]);
    }
    CHECK(hardware_check_rules(load("a100", "l2.ways=3"), example_rules, &error));
}
