#include "config/parameter.h"
#include "support/shell.h"

static struct finished import_after(const char *edit)
{
    return shell("mkdir -p 'my gpu' && cd 'my gpu' && cp \"$SOURCE\"/tests/samples/gpgpusim.config "
                 "\"$SOURCE\"/tests/samples/mesh.icnt . && chmod u+w * && %s && cd .. && "
                 "heddle config import 'my gpu/gpgpusim.config'",
                 edit);
}

/* `expected` is "PATH=VALUE|PATH=VALUE...". */
static void check_parameters(struct finished run, const char *expected)
{
    CHECK_STATUS(run, 0);
    struct hardware *hardware = test_alloc(sizeof *hardware);
    struct error error;
    CHECK_THAT(hardware_load(hardware, test_file("gpu.xml", run.out), SOURCE_FOLDER "/xml", &error), "%s",
               error.message);
    for (struct text rest = text_of(expected); rest.length;) {
        struct text value = text_split(&rest, '|'), path = text_split(&value, '=');
        char found[VALUE_BYTES];
        test_case("%.*s", TEXT_ARGUMENTS(path));
        parameter_format(hardware, parameter_find(path), found);
        CHECK_SAME_TEXT(found, test_format("%.*s", TEXT_ARGUMENTS(value)));
    }
}

TEST(import, works_each_parameter_out_from_the_options)
{
    struct finished run = import_after(":");
    check_parameters(run, "name=my gpu|compute-capability=8.6|kernel-set-up=3 us|sm.count=6|sm.clock=1 GHz|"
                          "sm.max-warps=48|sm.registers=65536|sm.fp32.lanes=16|sm.fp32.latency=5|sm.fp64.lanes=2|"
                          "sm.fp64.sharers=4|sm.instruction-cache.size=0 B");
    check_parameters(run, "sm.l1.size=96 KiB|sm.shared.carve-outs=32 KiB, 64 KiB|sm.l1.ways=64|sm.l1.miss-queue=100|"
                          "sm.l1.replacement=fifo|sm.l1.write-allocate=false|l2.slices=4|l2.size=128 KiB|l2.ways=8|"
                          "l2.width=32 B|l2.latency=60|l2.writes=fetch-on-write|l2.clock=500 MHz");
    check_parameters(run, "dram.channels=2|dram.width=8 B|dram.burst=32 B|dram.latency=100|dram.interleave=512 B|"
                          "dram.row=1 KiB|dram.bank-groups=4|dram.timing.rcd=21|dram.timing.rp=22|dram.timing.cl=23|"
                          "dram.timing.wtr=9|dram.timing.rtp=5|dram.timing.refi=0");
    check_parameters(run, "noc.topology=mesh|noc.radix=4|noc.routing=adaptive|noc.flit=32 B|noc.router.vcs=2|"
                          "noc.router.vc-depth=256|noc.router.allocator=wavefront|noc.router.routing-delay=1");
    need_nvcc();
    CHECK_STATUS(shell("heddle run --gpu gpu.xml -- regions"), 0);
}

TEST(import, knows_the_other_forms_of_an_option)
{
    check_parameters(import_after("echo '-network_mode 2 -icnt_flit_size 32 -config more' >>gpgpusim.config && rm "
                                  "mesh.icnt && echo '-gpgpu_adaptive_cache_config 0 -gpgpu_shmem_size 16384 "
                                  "-gpgpu_dram_timing_opt 8:2:6:11:28:12:40:13:4:5:14' >more"),
                     "noc.topology=crossbar|noc.flit=16 B|sm.l1.size=48 KiB|sm.shared.carve-outs=16 KiB|dram.banks=8|"
                     "dram.bank-groups=1|dram.timing.rcd=11|dram.timing.wr=14");
    check_parameters(import_after("echo 'k = 3;' >>mesh.icnt"), "noc.radix=auto");
    check_parameters(import_after("echo 'topology = fly; k = 10; n = 1; routing_function = dest_tag;' >>mesh.icnt"),
                     "noc.topology=crossbar");
}

TEST(import, leaves_no_l1_where_gpgpu_sim_has_none)
{
    struct finished run = import_after("echo '-gpgpu_cache:dl1 none' >>gpgpusim.config");
    check_parameters(run, "sm.l1.size=64 KiB|sm.shared.carve-outs=64 KiB");
    CHECK_CONTAINS(run.err, "-gpgpu_unified_l1d_size 96: not carried over");
}

TEST(import, lists_what_it_rounds_and_what_cannot_take_effect)
{
    struct finished run =
        import_after("echo '-gpgpu_num_sp_units 3 -gpgpu_shmem_option 32,64,128' >>gpgpusim.config && "
                     "echo 'topology = cmesh; c = 1;' >>mesh.icnt");
    check_parameters(run, "sm.fp32.lanes=8|noc.topology=mesh|noc.concentration=1");
    CHECK_CONTAINS(run.err, "sm.fp32.lanes is rounded down");
    CHECK_CONTAINS(run.err, "128 KiB\" cannot take effect with sm.l1.size=\"96 KiB\"");
}

TEST(import, lists_what_it_does_not_carry_over)
{
    static const char *const lines[] = {
        "gpgpusim.config:10: -gpgpu_scheduler two_level_active:6:0:1: sm.scheduler has nothing like",
        "gpgpusim.config:13: -ptx_opcode_latency_fp 4,13,4,5,39: only the figure for mad",
        "gpgpusim.config:38: -visualizer_enabled 0: not carried over",
        "mesh.icnt:6: vc_buf_size 512: noc.router.vc-depth is 256",
        "mesh.icnt:9: packet_size {{1,2},{3}}: not carried over",
        "mesh.icnt: vc_allocator islip (the default): ",
    };
    struct finished run = import_after(":");
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        CHECK_CONTAINS(run.err, lines[i]);
    CHECK(!strstr(run.err, "-gpgpu_n_clusters") && !strstr(run.err, "-ptx_opcode_initiation_fp"));
}

TEST(import, reads_files_from_windows)
{
    const char *clean = import_after(":").out;
    CHECK_SAME_TEXT(
        import_after("sed -i '1s/^/\\xef\\xbb\\xbf/; s/$/ \\r/; s/_n_mem/_N_MEM/; s/= mesh/=\\tMesh /' *").out, clean);
}

TEST(import, says_where_a_file_is_wrong)
{
    static const char *const cases[][2] = {
        {"-gpgpu_n_mem many", "gpgpusim.config:39: -gpgpu_n_mem \"many\": expected a whole number"},
        {"stray", "gpgpusim.config:39: expected an option"},
        {"-gpgpu_scheduler \"gto", "gpgpusim.config:39: a \" is not closed"},
        {"-gpgpu_compute_capability_major 6 -gpgpu_compute_capability_minor 1", "from Volta on"},
        {"-gpgpu_clock_domains 1:2:3", "expected CORE:INTERCONNECT:L2:DRAM"},
        {"-gpgpu_cache:dl1 S:4:128", "or a cache such as"},
        {"-gpgpu_dram_timing_opt nbk=8", "expected CCD too"},
        {"-ptx_opcode_initiation_sfu 0", "above 0"},
        {"-inter_config_file gone", "gpgpusim.config:39: my gpu/gone: No such file"},
        {"-inter_config_file gpgpusim.config", "gpgpusim.config:1: expected NAME = VALUE;"},
        {"-inter_config_file /dev/null", "/dev/null has no options"},
        {"-config gpgpusim.config", "does one include itself?"},
        {"-gpgpu_shader_core_pipeline 64:32", "gpgpusim.config:39: every sub-core needs room for a warp"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct finished run = import_after(test_format("echo '%s' >>gpgpusim.config", cases[i][0]));
        CHECK_STATUS(run, 2);
        CHECK_CONTAINS(run.err, cases[i][1]);
        CHECK_SAME_TEXT(run.out, "");
    }
}
