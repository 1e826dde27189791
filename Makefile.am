ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(srcdir)/include $(LIBXML2_CFLAGS) $(JANSSON_CFLAGS) $(IMAGE_CFLAGS) $(SYSTEMC_CFLAGS) \
	-DSOURCE_HARDWARE_FOLDER='"$(abs_srcdir)/xml"' -DINSTALLED_HARDWARE_FOLDER='"$(pkgdatadir)"' \
	-DINSTALLED_LIBRARY_FOLDER='"$(pkglibdir)"'
WARNINGS = -Wall -Wextra -Wno-missing-field-initializers
# PTX's integers wrap, and its floating point fuses only where it says so.
SEMANTICS = -fwrapv -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing
AM_CFLAGS = -std=gnu17 $(WARNINGS) -Wshadow $(SEMANTICS) $(LANE_CFLAGS) -fvisibility=hidden $(OPENMP_CFLAGS)
AM_CXXFLAGS = -std=gnu++17 $(SYSTEMC_DIALECT) $(WARNINGS) -fvisibility=hidden

# The simulator

noinst_LTLIBRARIES = libsimulator.la
libsimulator_la_LIBADD = $(SYSTEMC_LIBS) $(LIBXML2_LIBS) $(JANSSON_LIBS) $(IMAGE_LIBS) $(OPENMP_CFLAGS) -lm
libsimulator_la_SOURCES = \
	src/api/direct.c src/api/direct.h src/api/members.c src/api/members.h src/api/paths.c src/api/paths.h \
	src/api/result_files.c src/api/result_files.h src/api/results_folder.c src/api/results_folder.h src/api/saver.c \
	src/api/saver.h src/api/simulator.c src/api/simulator.h src/api/stats_text.c src/api/stats_text.h \
	src/api/timed_engine.c src/base/archive.c src/base/archive.h src/base/arena.c src/base/arena.h src/base/clock.c \
	src/base/clock.h src/base/delay_line.c src/base/delay_line.h src/base/error.c src/base/error.h src/base/file.c \
	src/base/file.h src/base/float_mode.h src/base/geometry.h src/base/host_clock.h src/base/list.h src/base/mailbox.h \
	src/base/page_map.h src/base/pool.h src/base/prefetch.h src/base/stats.c src/base/stats.h src/base/text.c \
	src/base/text.h src/base/util.h src/config/additions.def src/config/effects.c src/config/effects.h \
	src/config/hardware.c src/config/hardware.h src/config/items.c src/config/parameter.c src/config/parameter.h \
	src/config/parameters.def src/config/plugin.c src/config/plugin.h src/config/quantity.c src/config/xml_read.c \
	src/config/xml_write.c src/device/backlog.c src/device/belongings.c src/device/capture.c src/device/capture.h \
	src/device/commands.c src/device/context_archive.c src/device/controls.c src/device/data_dependence.c \
	src/device/data_dependence.h src/device/deadlock.c src/device/device.c src/device/device.h \
	src/device/device_runtime.c src/device/engine.h src/device/exits.c src/device/families.c src/device/functional.c \
	src/device/graphs.c src/device/grid.c src/device/grouping.c src/device/grouping.h src/device/handles.c \
	src/device/holds.c src/device/host_limits.c src/device/host_limits.h src/device/host_span.c src/device/host_span.h \
	src/device/internal.h src/device/launches.c src/device/mappings.c src/device/mappings.h src/device/memory.c \
	src/device/memory.h src/device/memory_commands.c src/device/memory_commands.h src/device/modules.c \
	src/device/observer.h src/device/occupancy.c src/device/occupancy.h src/device/port.c src/device/port.h \
	src/device/port_state.h src/device/profile.c src/device/profile.h src/device/program_pages.c \
	src/device/projection.c src/device/projection.h src/device/ranges.c src/device/ranges.h src/device/registrations.c \
	src/device/registrations.h src/device/registrations_state.h src/device/results.c src/device/results.h \
	src/device/retirements.c src/device/run_status.c src/device/run_status.h src/device/sampling.c \
	src/device/sampling.h src/device/selection.c src/device/selection.h src/device/services.c src/device/signature.c \
	src/device/signature.h src/device/stand_ins.c src/device/streams.c src/device/touched.c src/device/touched.h \
	src/device/transfers.c src/device/transfers.h src/device/work.c src/device/writers.c src/protocol/attributes.c \
	src/protocol/attributes.h src/protocol/boxes.h src/protocol/command.c src/protocol/command.h \
	src/protocol/fat_binary.h src/protocol/ring.c src/protocol/ring.h src/protocol/status.c src/protocol/status.h \
	src/protocol/texture.h src/ptx/compile/limits.c src/ptx/exec/address_space.h src/ptx/exec/call.c \
	src/ptx/exec/call.h src/ptx/exec/device_runtime.c src/ptx/exec/reach.c src/ptx/exec/reach.h \
	src/ptx/exec/services.h src/ptx/exec/system.c src/ptx/image/elf.c src/ptx/image/image.c src/ptx/image/image.h \
	src/server/program.c src/server/program.h src/server/server.c src/server/server.h src/server/session.c \
	src/server/session.h src/server/signals.c src/server/signals.h src/server/silence.c src/server/silence.h

include src/ptx/sources.am
include src/device/check/sources.am
include src/device/native/sources.am
include src/gpu/sources.am
include src/trace/sources.am

bin_PROGRAMS = heddle
heddle_LDADD = libsimulator.la
heddle_LDFLAGS = $(OPENMP_CFLAGS)
# Naming a C++ source makes automake link with the C++ compiler, which SystemC needs.
nodist_EXTRA_heddle_SOURCES = none.cpp
heddle_SOURCES = \
	src/cli/cli.h src/cli/config.c src/cli/ending.c src/cli/inspect.c src/cli/kernel_argument.c \
	src/cli/kernel_argument.h src/cli/launch.c src/cli/main.c src/cli/options.c src/cli/replay.c src/cli/run.c \
	src/cli/simulation.c src/cli/summary.c src/cli/thread_binding.c

lib_LTLIBRARIES = libheddle.la
libheddle_la_SOURCES = src/api/heddle.c
libheddle_la_LIBADD = libsimulator.la
libheddle_la_LDFLAGS = -version-info 0:0:0 -no-undefined -Wl,--version-script=$(srcdir)/src/api/libheddle.map
nodist_EXTRA_libheddle_la_SOURCES = nothing.cpp
pkginclude_HEADERS = include/heddle/device.h include/heddle/heddle.h include/heddle/m5.h include/heddle/plugin.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = heddle.pc
aclocaldir = $(datadir)/aclocal
dist_aclocal_DATA = build-tools/heddle.m4

dist_pkgdata_DATA = xml/v100.xml xml/a100.xml xml/h100.xml xml/gv100.xml xml/gh200.xml xml/a6000.xml xml/gpu.xsd

# The CUDA libraries. They are installed in a folder of their own, where only `heddle run` finds them.

pkglib_LTLIBRARIES = libcuda.la libcudart.la
CLIENT_CFLAGS = -std=gnu17 $(WARNINGS) -Wshadow -fvisibility=hidden
CLIENT_LDFLAGS = -shared -no-undefined -Wl,-Bsymbolic
CLIENT_SOURCES = src/base/error.c src/protocol/command.c src/protocol/status.c src/cuda/driver_api.h src/cuda/entry.h
RUNTIME_SOURCES = $(CLIENT_SOURCES) \
	src/cuda/runtime/copy.c src/cuda/runtime/device.c src/cuda/runtime/entry.h src/cuda/runtime/errors.c \
	src/cuda/runtime/forwarded.c src/cuda/runtime/forwarded.def src/cuda/runtime/graphs.c src/cuda/runtime/launch.c \
	src/cuda/runtime/memory.c src/cuda/runtime/properties.c src/cuda/runtime/registry.c src/cuda/runtime/runtime.h \
	src/cuda/runtime/textures.c src/cuda/runtime/unsupported.c src/cuda/runtime/unsupported.def

# Only this runtime looks for NVIDIA's static one, on behalf of both.
libcudart_la_SOURCES = $(RUNTIME_SOURCES) \
	src/cuda/runtime/static/loader.c src/cuda/runtime/static/redirect.c src/cuda/runtime/static/redirect.h \
	src/cuda/runtime/static/symbols.c src/cuda/runtime/static/symbols.h
libcudart_la_CFLAGS = $(CLIENT_CFLAGS) -DCUDA_MAJOR=13
libcudart_la_LDFLAGS = $(CLIENT_LDFLAGS) -version-number 13 -Wl,--version-script=libcudart13.map
libcudart_la_LIBADD = libcuda.la
EXTRA_libcudart_la_DEPENDENCIES = libcudart13.map

# CUDA 12's has the same libtool name, so it needs a folder of its own. The link gives the build tree the installed shape.
cuda12dir = $(pkglibdir)/cuda12
cuda12_LTLIBRARIES = cuda12/libcudart.la
cuda12_libcudart_la_SOURCES = $(RUNTIME_SOURCES)
cuda12_libcudart_la_CFLAGS = $(CLIENT_CFLAGS) -DCUDA_MAJOR=12
cuda12_libcudart_la_LDFLAGS = $(CLIENT_LDFLAGS) -version-number 12 -Wl,--version-script=libcudart12.map
cuda12_libcudart_la_LIBADD = libcuda.la
EXTRA_cuda12_libcudart_la_DEPENDENCIES = libcudart12.map
all-local: libcudart.la guest-links
	@ln -sfn ../cuda12/.libs .libs/cuda12

libcuda_la_SOURCES = $(CLIENT_SOURCES) \
	src/base/file.c src/cuda/driver/addresses.c src/cuda/driver/addresses.h src/cuda/driver/arrays.c \
	src/cuda/driver/callbacks.c src/cuda/driver/compilers.c src/cuda/driver/connection.c src/cuda/driver/connection.h \
	src/cuda/driver/contexts.c src/cuda/driver/contexts.h src/cuda/driver/controls.c src/cuda/driver/copy.c \
	src/cuda/driver/copy.h src/cuda/driver/copy_calls.c src/cuda/driver/device.c src/cuda/driver/driver.h \
	src/cuda/driver/entry_points.c src/cuda/driver/events.c src/cuda/driver/functions.c \
	src/cuda/driver/graph/capture.c src/cuda/driver/graph/dot.c src/cuda/driver/graph/executable.c \
	src/cuda/driver/graph/graph.c src/cuda/driver/graph/graph.h src/cuda/driver/graph/memory.c \
	src/cuda/driver/graph/nodes.c src/cuda/driver/graph/shared.c src/cuda/driver/graph/upload.c \
	src/cuda/driver/host_register.c src/cuda/driver/host_register.h src/cuda/driver/images.c src/cuda/driver/jit.c \
	src/cuda/driver/jit.h src/cuda/driver/launch.c src/cuda/driver/limits.c src/cuda/driver/memory.c \
	src/cuda/driver/memory.h src/cuda/driver/modules.c src/cuda/driver/nvtx.c src/cuda/driver/objects.c \
	src/cuda/driver/ownership.c src/cuda/driver/ownership.h src/cuda/driver/pointers.c src/cuda/driver/pointers.h \
	src/cuda/driver/pools.c src/cuda/driver/refusals.c src/cuda/driver/streams.c src/cuda/driver/textures.c \
	src/cuda/driver/unsupported.c src/cuda/driver/unsupported.def src/cuda/driver/virtual_memory.c src/cuda/refusals.h \
	src/protocol/attributes.c src/protocol/ring.c
libcuda_la_CFLAGS = $(CLIENT_CFLAGS)
libcuda_la_LDFLAGS = $(CLIENT_LDFLAGS) -version-number 1 -Wl,--version-script=$(srcdir)/src/cuda/driver/libcuda.map

libcudart%.map: src/cuda/runtime/libcudart.map.in
	$(AM_V_GEN)sed 's/[@]MAJOR@/$*/' $< >$@

EXTRA_DIST = src/api/libheddle.map src/cuda/runtime/libcudart.map.in src/cuda/driver/libcuda.map
CLEANFILES = libcudart12.map libcudart13.map

# CUDA programs: the workloads, and those that the tests run

WORKLOADS = bfs bitonic histogram mandelbrot nbody reduce saxpy sgemm spmv stencil
BUILT_WORKLOADS = $(WORKLOADS:%=programs/%)
TENSOR_WORKLOADS = attention hgemm
BUILT_TENSOR_WORKLOADS = $(TENSOR_WORKLOADS:%=programs/%)
# CUDA 12 and 13 keep libcudart in different places beside nvcc.
NVCC_BUILD = $(AM_V_GEN)$(MKDIR_P) programs && \
	$(or $(NVCC),$(error CUDA programs need nvcc, which configure did not find)) -O3 -L$(dir $(NVCC))../lib -o $@
NVCC_USUAL = -arch=compute_75 -cudart shared

workloads: $(BUILT_WORKLOADS) $(BUILT_TENSOR_WORKLOADS)
$(BUILT_WORKLOADS): programs/%: bench/workloads/%.cu bench/workloads/workload.h
	$(NVCC_BUILD) $< $(NVCC_USUAL) -Xcompiler -fopenmp
$(BUILT_TENSOR_WORKLOADS): programs/%: bench/tensor/%.cu bench/tensor/tensor.h bench/workloads/workload.h
	$(NVCC_BUILD) $< -arch=compute_80 -cudart shared -Xcompiler -fopenmp

# The benchmark's baseline uses all that the host has, which an emulated guest may not.
native-workloads: $(BUILT_WORKLOADS:%=%-native) $(BUILT_TENSOR_WORKLOADS:%=%-native)
$(BUILT_WORKLOADS:%=%-native): programs/%-native: bench/workloads/%.cu bench/workloads/workload.h
	$(NVCC_BUILD) $< $(NVCC_USUAL) -Xcompiler -fopenmp,-march=native
$(BUILT_TENSOR_WORKLOADS:%=%-native): programs/%-native: bench/tensor/%.cu bench/tensor/tensor.h bench/workloads/workload.h
	$(NVCC_BUILD) $< -arch=compute_80 -cudart shared -Xcompiler -fopenmp,-march=native

programs/probes programs/launches programs/steps: programs/%: bench/probes/%.cu src/kernels/probes.cuh
	$(NVCC_BUILD) $< $(NVCC_USUAL) -I$(srcdir)/src

EXTRA_DIST += bench/accuracy bench/probes/cards.csv bench/probes/plot.gp bench/probes/probes.cu
EXTRA_DIST += bench/start-up bench/probes/launches.cu
EXTRA_DIST += bench/fast-forward bench/probes/steps.cu
EXTRA_DIST += bench/growth bench/growth.ptx
EXTRA_DIST += bench/run bench/workloads/workload.h $(WORKLOADS:%=bench/workloads/%.cu)
EXTRA_DIST += bench/tensor/tensor.h $(TENSOR_WORKLOADS:%=bench/tensor/%.cu)

# Heddle's own kernels. The probes must run on a V100 and on old drivers, so compact.awk lowers their header.

kernels: blas.kernel probes.kernel
%.kernel:
	$(or $(NVCC),$(error the kernels need nvcc, which configure did not find)) -std=c++17 -ptx \
		-arch=compute_$(if $(filter blas,$*),80,75) $(srcdir)/src/kernels/$*.cu -o $*.raw.ptx
	$(AWK) -v name=$* -f $(srcdir)/src/kernels/compact.awk $*.raw.ptx >$(srcdir)/src/kernels/$*.ptx
	rm $*.raw.ptx

# The manual

dist_doc_DATA = \
	CHANGELOG.md README.md docs/accuracy.csv docs/accuracy.md docs/accuracy.svg docs/architecture.md docs/check.md \
	docs/commands.md docs/compatibility.md docs/cuda.md docs/development.md docs/for-programmers.md \
	docs/for-researchers.md docs/for-soc-teams.md docs/hardware.md docs/library.md docs/memory.md docs/native.md \
	docs/performance.md docs/plugins.md docs/regions.md docs/replay.md docs/results.md docs/sampling.md docs/timing.md \
	docs/traces.md
examplesdir = $(docdir)/examples
dist_examples_DATA = examples/saxpy.ptx examples/small-mesh.xml examples/triton_softmax.py examples/host.c examples/saxpy.c examples/measure.sh \
	examples/loose.c examples/loose.xml examples/absdiff.c examples/absdiff.cu

# The man pages say what --help does.
COMMANDS = $(shell sed -n 's/^ *{"\([a-z]*\)", [a-z]*_command,.*/\1/p' $(srcdir)/src/cli/main.c)
MAN_PAGE = $(AM_V_GEN)$(HELP2MAN) --no-info --version-string=$(VERSION) --source=Heddle --output=$@
if HAVE_HELP2MAN
man1_MANS = heddle.1 $(COMMANDS:%=heddle-%.1)
endif
heddle.1: docs/heddle.h2m heddle$(EXEEXT)
	$(MAN_PAGE) --include=$< ./heddle
heddle-%.1: heddle$(EXEEXT)
	$(MAN_PAGE) --name="$$(./heddle --help | sed -n 's/^  $* *//p')" "./heddle $*"
CLEANFILES += $(man1_MANS)

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = build-tools/completion/heddle
EXTRA_DIST += docs/heddle.h2m debian/changelog debian/control debian/rules debian/source/format

check_PROGRAMS = docs/generate
docs_generate_SOURCES = docs/generate.c
docs_generate_LDADD = libsimulator.la
nodist_EXTRA_docs_generate_SOURCES = none.cpp

reference: docs/generate
	docs/generate --write $(srcdir)

# Checks

CODE = $(shell cd $(srcdir) && find src include examples tests docs bench/probes -name '*.[ch]' -o -name '*.[ch]pp' -o -name '*.cu' -o -name '*.cuh')
COMPILED = $(filter-out $(dist_guest_driver_DATA) $(UNCOMPILED),$(filter %.c %.cpp,$(CODE)))
flags_for = $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(TEST_CPPFLAGS) $(LLVM_CFLAGS) -DCUDA_MAJOR=12 $(WARNINGS) \
	$(if $(filter %.c,$1),-std=gnu17 -Wshadow $(SEMANTICS) $(OPENMP_CFLAGS),-std=gnu++17 $(SYSTEMC_DIALECT))

format:
	@cd $(srcdir) && clang-format -i $(CODE)
format-check:
	@cd $(srcdir) && clang-format --dry-run -Werror $(CODE)
lint: $(COMPILED:%=%.lint)
%.lint:
	@clang-tidy --quiet $(abs_srcdir)/$* -- $(call flags_for,$*) -Xclang -analyzer-config -Xclang max-nodes=20000 2>/dev/null
warnings-check: $(addsuffix .warnings,$(filter src/%,$(COMPILED)))
%.warnings:
	@$(if $(filter %.c,$*),$(CC),$(CXX)) $(call flags_for,$*) -O1 -Werror -S -o /dev/null $(srcdir)/$*
compile_commands.json: Makefile
	$(MAKE) mostlyclean && bear -- $(MAKE) all $(check_PROGRAMS)

.PHONY: kernels check-alone check-attached workloads native-workloads reference format format-check lint warnings-check
EXTRA_DIST += quickstart build-tools/packages.sh .ci/run .ci/leaks.txt .clang-format .clang-tidy src/ptx/isa/.clang-tidy

# Tests

TEST_CPPFLAGS = -I$(srcdir)/tests $(GTEST_CFLAGS) -DSOURCE_FOLDER='"$(abs_srcdir)"' -DBUILD_FOLDER='"$(abs_builddir)"' \
	-DNVCC='"$(NVCC)"'
TEST_FRAMEWORK = tests/support/test.h tests/support/test.c tests/support/shim.cpp

tests_unit_CPPFLAGS = $(AM_CPPFLAGS) $(TEST_CPPFLAGS)
tests_unit_CFLAGS = $(AM_CFLAGS)
tests_unit_LDADD = libsimulator.la $(GTEST_LIBS)
tests_unit_SOURCES = $(TEST_FRAMEWORK) \
	src/api/heddle.c tests/api/heddle_test.c tests/base/clock_test.c tests/base/delay_line_test.c \
	tests/config/effects_test.c tests/config/hardware_test.c tests/device/faults_test.c tests/device/memory_test.c \
	tests/device/results_test.c tests/device/streams_test.c tests/gpu/cache_test.c tests/gpu/coalescer_test.c \
	tests/gpu/counters_test.c tests/gpu/dram_test.c tests/gpu/launch_time_test.c tests/gpu/slots_test.c \
	tests/gpu/timing_test.c tests/gpu/warming_test.c tests/protocol/ring_test.c tests/server/silence_test.c \
	tests/support/evaluate.c tests/support/evaluate.h tests/support/rig.c tests/support/rig.h

tests_system_CPPFLAGS = $(tests_unit_CPPFLAGS)
tests_system_LDADD = $(tests_unit_LDADD)
tests_system_SOURCES = $(TEST_FRAMEWORK) \
	tests/cli/calibrate_test.c tests/cli/check_test.c tests/cli/commands_test.c tests/cli/completion_test.c \
	tests/cli/endings_test.c tests/cli/jit_test.c tests/cli/library_test.c tests/cli/memory_test.c \
	tests/cli/native_test.c tests/cli/plugin_test.c tests/cli/programs_test.c tests/cli/regions_test.c \
	tests/cli/replay_test.c tests/cli/results_test.c tests/cli/sampling_test.c tests/cli/static_runtime_test.c \
	tests/cli/thread_binding_test.c tests/cli/trace_test.c tests/cli/workloads_test.c tests/cli/written_files_test.c \
	tests/support/rig.c tests/support/shell.c tests/support/shell.h

include tests/image/sources.am
include tests/ptx/sources.am

# A test program is NAME or NAME-VARIANT, built from tests/programs/NAME.cu with its variant's flags.
CUDA_TESTS = \
	actions allocate bugs children children-debug contexts driver endings graphs graphs-per-thread guest hopper_bugs \
	language language-cubin language-debug language-linked language-uncompressed mappings memory native regions \
	registered runtime runtime-per-thread sampling stream_bugs thrust trouble trouble-no-ptx trouble-static
NVCC_FOR_bugs = -arch=compute_80 -cudart shared -lineinfo
NVCC_FOR_thrust = $(NVCC_FOR_bugs)
NVCC_FOR_children = -arch=sm_75 -cudart shared -rdc=true
NVCC_FOR_sampling = $(NVCC_FOR_children)
NVCC_FOR_children_debug = $(NVCC_FOR_children) -G
NVCC_FOR_guest = -arch=sm_75 -cudart shared -rdc=true -I$(srcdir)/include
NVCC_FOR_regions = $(NVCC_USUAL) -I$(srcdir)/include
NVCC_FOR_contexts = $(NVCC_USUAL) -L.libs -lcuda
NVCC_FOR_hopper_bugs = -gencode arch=compute_90a,code=compute_90a -cudart shared -lineinfo
NVCC_FOR_stream_bugs = -arch=sm_75 -cudart shared -rdc=true -lineinfo
NVCC_FOR_mappings = $(NVCC_USUAL) -L.libs -lcuda
NVCC_FOR_actions = $(NVCC_USUAL) -I$(srcdir)/include
NVCC_FOR_driver = -arch=compute_90 -cudart shared -L.libs -lcuda -lnvrtc
NVCC_FOR_graphs_per_thread = $(NVCC_FOR_runtime_per_thread)
NVCC_FOR_runtime_per_thread = $(NVCC_USUAL) --default-stream per-thread
NVCC_FOR_trouble = $(NVCC_USUAL) -lineinfo
NVCC_FOR_trouble_static = -arch=compute_75
NVCC_FOR_trouble_no_ptx = -cudart shared -gencode arch=compute_80,code=sm_80
NVCC_FOR_language_debug = -arch=compute_80 -cudart shared -G
NVCC_FOR_language_linked = -arch=sm_75 -cudart shared -rdc=true
NVCC_FOR_language_uncompressed = $(NVCC_USUAL) --no-compress
NVCC_FOR_language_cubin = $(NVCC_FOR_trouble_no_ptx) -lineinfo
CUDA_TEST_FILES = \
	tests/programs/actions.cu tests/programs/allocate.cu tests/programs/bugs.cu tests/programs/check.cuh \
	tests/programs/children.cu tests/programs/contexts.cu tests/programs/driver.cu tests/programs/endings.cu \
	tests/programs/graphs.cu tests/programs/guest.cu tests/programs/hopper_bugs.cu tests/programs/language.cu \
	tests/programs/mappings.cu tests/programs/memory.cu tests/programs/native.cu tests/programs/regions.cu \
	tests/programs/registered.cu tests/programs/runtime.cu tests/programs/sampling.cu tests/programs/stream_bugs.cu \
	tests/programs/thrust.cu tests/programs/trouble.cu

programs/contexts programs/driver programs/mappings: | libcuda.la
programs/static_part.o: tests/programs/static_part.cu
	$(NVCC_BUILD) $< -c -Xcompiler -fPIC
$(CUDA_TESTS:%=programs/%): programs/%: $(CUDA_TEST_FILES)
	$(NVCC_BUILD) $(srcdir)/tests/programs/$(firstword $(subst -, ,$*)).cu $(or $(NVCC_FOR_$(subst -,_,$*)),$(NVCC_USUAL))

if HAVE_NVCC
check_DATA = $(BUILT_WORKLOADS) $(BUILT_TENSOR_WORKLOADS) $(CUDA_TESTS:%=programs/%) programs/static_part.o
endif

if HAVE_GOOGLETEST
check_PROGRAMS += tests/unit tests/system
# The two parts take about as long, and run side by side under make -j.
ATTACHED_TESTS = guest.*:systemc.*
check-local: check-alone check-attached
check-alone: $(check_PROGRAMS) $(check_DATA)
	tests/unit
	tests/system --gtest_filter='-$(ATTACHED_TESTS)'
check-attached: $(check_PROGRAMS) $(check_DATA)
	tests/system --gtest_filter='$(ATTACHED_TESTS)'
else
check-local:
	@echo "The tests need googletest and MPFR, which configure did not find." >&2; exit 1
endif

include tests/conformance/sources.am
include src/calibrate/sources.am
include src/config/import/sources.am
include src/cuda/blas/sources.am
include src/fs/sources.am
include src/noc/sources.am
include src/ptx/jit/sources.am
include src/report/sources.am
include src/sc/sources.am
include src/sweep/sources.am

clean-local: clean-guest-links
	rm -rf programs tests/booted

EXTRA_DIST += $(CUDA_TEST_FILES) \
	tests/programs/policies.c tests/programs/static_part.cu tests/samples/device-2.checkpoint \
	tests/samples/hardware-1.xml tests/samples/hardware-2.xml tests/samples/instructions-1.json \
	tests/samples/launches-1.capture tests/samples/launches-2.capture tests/samples/stats-1.json
