#include "config/parameter.h"
#include "support/rig.h"

#include <libxml/xmlschemas.h>
#include <stdlib.h>

static bool load(const char *path, struct hardware *hardware, struct error *error)
{
    return hardware_load(hardware, path, SOURCE_FOLDER "/xml", error) && simulator_check_hardware(hardware, error);
}

static struct hardware *must_load(const char *path)
{
    struct hardware *hardware = test_alloc(sizeof *hardware);
    struct error error;
    CHECK_THAT(load(path, hardware, &error), "%s", error.message);
    return hardware;
}

static char *shown(const struct hardware *hardware)
{
    char *text = NULL;
    FILE *stream = open_memstream(&text, &(size_t){0});
    CHECK(stream);
    hardware_write(stream, hardware);
    fclose(stream);
    test_defer(free, text);
    return text;
}

TEST(hardware, a_file_overrides_what_it_extends_and_keeps_the_rest)
{
    test_file("base.xml", "<gpu extends='v100'><sm count='7'/><dram channels='5'/></gpu>");
    const struct hardware *gpu = must_load(test_file("top.xml", "<gpu extends='base.xml'><sm count='9'/></gpu>"));
    CHECK_SAME_TEXT(gpu->name, "top");
    CHECK_EQ(gpu->sm.count, 9);
    CHECK_EQ(gpu->dram.channels, 5);
    CHECK_EQ(gpu->l2.size_bytes, 6 << 20);
}

TEST(hardware, what_is_shown_loads_back_to_the_same_hardware)
{
    struct hardware gpu;
    load_test_hardware(&gpu, "h100 sm.clock=1.23456GHz name=a<b&\"c noc.topology=mesh launch-latency=1.5us");
    const char *first = shown(&gpu);
    const struct hardware *again = must_load(test_file("again.xml", first));
    CHECK(memcmp(&gpu, again, offsetof(struct hardware, origins)) ==
          0); // NOLINT(bugprone-suspicious-memory-comparison)
}

TEST(hardware, a_file_of_format_1_still_opens)
{
    const struct hardware *gpu = must_load(SOURCE_FOLDER "/tests/samples/hardware-1.xml");
    CHECK_EQ(gpu->sm.count, 16);
    CHECK_EQ(gpu->dram.hertz, 1215000000);
    CHECK_EQ(gpu->pending_launches, 2048);
}

TEST(hardware, a_file_reads_the_same_however_it_was_saved_or_typed)
{
    const char *clean = shown(must_load(test_file("a.xml", "<gpu extends='a100'><sm clock='1500 MHz' scheduler='lrr'>"
                                                           "<l1 size='64 KiB'/></sm></gpu>")));
    const char *messy = "\xef\xbb\xbf<?xml version='1.0'?>\r\n<gpu extends=' A100 '>\r\n<!-- x -->\r\n"
                        "\t<sm clock = '1.5ghz' scheduler=' LRR'><l1 size='64\u00a0kB '></l1></sm>\r\n</gpu>\r\n\r\n";
    CHECK_SAME_TEXT(shown(must_load(test_file("a.xml", messy))), clean);
}

TEST(hardware, a_mistake_gets_its_line_and_its_reason)
{
    static const struct {
        const char *inside, *message;
    } cases[] = {
        {"\n<sm count='4'\n schedular='gto'\n clock='1GHz'/>",
         "x.xml:3: <sm> has no attribute \"schedular\"; did you mean \"scheduler\"?"},
        {"\n<dran/>", "x.xml:2: <gpu> has no element \"dran\"; did you mean \"dram\"?"},
        {"<sm><count/></sm>", "write it as an attribute"},
        {"<sm>4</sm>", "holds text"},
        {"<l1 size='1KiB'/>", "it belongs inside <sm>"},
        {"\n\n<sm count='0'/>", "x.xml:3: sm.count=\"0\": it must be from 1 to 1024"},
        {"<sm count='-3'/>", "not negative"},
        {"<sm count='2.5'/>", "whole number"},
        {"<sm clock='1410'/>", "the unit is missing; give Hz, kHz, MHz, GHz"},
        {"<sm clock='1,410 MHz'/>", "no separator between thousands"},
        {"<l2 size='4 MHz'/>", "unknown unit \"MHz\""},
        {"<l2 size='99999999999999999999 GiB'/>", "too large"},
        {"\n<sm scheduler='gt0'/>", "x.xml:2: sm.scheduler=\"gt0\" is not one of gto, lrr; did you mean \"gto\"?"},
        {"<sm count='4'/>\n<sm count='5'/>", "x.xml:2: sm.count was already given at"},
        {"\n<l2 size='1 KiB'/>", "x.xml:2: every way of every slice needs a line"},
        {"\n<noc topology='mesh' radix='4'/>",
         "x.xml:2: the mesh has room for 16 endpoints, but the SMs and L2 slices are 188"},
        {"<dram location='externl'/>", "is not one of internal, external; did you mean \"external\"?"},
        {"<dram base='0x'/>", "expected hexadecimal digits"},
        {"<dram base='0x80g0'/>", "expected hexadecimal digits"},
        {"<dram base='0x1_0000_0000_0000_0000'/>", "too large"},
        {"<dram base='0x40'/>", "starts at a whole line"},
        {"<dram base='0xffffffff00000000'/>", "runs past the last address"},
        {"\n\n<sm count='4'>", "x.xml:3: "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct hardware gpu;
        struct error error;
        test_case("%s", cases[i].inside);
        CHECK(!load(test_file("x.xml", test_format("<gpu extends='a100'>%s</gpu>", cases[i].inside)), &gpu, &error));
        CHECK_CONTAINS(error.message, cases[i].message);
    }
}

TEST(hardware, a_file_that_is_wrong_as_a_whole_is_refused)
{
    static const char *const cases[][2] = {
        {"", "x.xml:1"},
        {"<cpu/>", "starts with <gpu>"},
        {"<gpu format='3' extends='a100'/>", "reads formats up to 2"},
        {"<gpu extends='x.xml'/>", "in a circle"},
        {"<gpu extends='b100'/>", "neither a file nor a bundled GPU"},
        {"<gpu/>", "is not given"},
        {"<!DOCTYPE gpu [<!ENTITY n SYSTEM 'other.txt'>]><gpu extends='a100'>&n;</gpu>", "DOCTYPE"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct hardware gpu;
        struct error error;
        CHECK(!load(test_file("x.xml", cases[i][0]), &gpu, &error));
        CHECK_CONTAINS(error.message, cases[i][1]);
    }
}

TEST(hardware, an_address_is_hexadecimal_or_a_size)
{
    static const char *const spellings[] = {"0xC0000000", " 0Xc000_0000", "0xc000'0000", "3GiB", "3221225472"};
    struct hardware *gpu = must_load("a100");
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        CHECK(hardware_set(gpu, test_format("dram.base=%s", spellings[i]), &(struct error){""}));
        CHECK_EQ(gpu->dram.base, 3 * GIB);
    }
}

TEST(hardware, a_misspelt_setting_gets_the_nearest_path)
{
    struct error error;
    CHECK(!hardware_set(must_load("a100"), "sm.l1.sise=64KiB", &error));
    CHECK_CONTAINS(error.message, "did you mean \"sm.l1.size\"?");
}

TEST(hardware, carve_outs_that_do_not_fit_the_l1_are_dropped)
{
    struct hardware gpu;
    load_test_hardware(&gpu, "a100 sm.l1.size=96KiB");
    CHECK_EQ(hardware_max_carve_out(&gpu.sm), 64 << 10);
}

static void stay_quiet(void *context, const char *format, ...)
{
    (void)context, (void)format;
}

TEST(hardware, the_schema_accepts_the_bundled_files_and_refuses_a_misspelling)
{
    const char *files[] = {SOURCE_FOLDER "/xml/v100.xml", SOURCE_FOLDER "/xml/a100.xml", SOURCE_FOLDER "/xml/h100.xml",
                           SOURCE_FOLDER "/examples/small-mesh.xml", test_file("x.xml", "<gpu><sm cont='1'/></gpu>")};
    xmlSchemaParserCtxt *parser = xmlSchemaNewParserCtxt(BUILD_FOLDER "/xml/gpu.xsd");
    xmlSchema *schema = xmlSchemaParse(parser);
    CHECK(schema);
    xmlSchemaValidCtxt *validator = xmlSchemaNewValidCtxt(schema);
    xmlSchemaSetValidErrors(validator, stay_quiet, stay_quiet, NULL);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        CHECK_EQ(xmlSchemaValidateFile(validator, files[i], 0) == 0, i + 1 < COUNT_OF(files));
    xmlSchemaFreeValidCtxt(validator);
    xmlSchemaFree(schema);
    xmlSchemaFreeParserCtxt(parser);
}
