# What "make -C build" does in a tutorial's scratch checkout. It is read after the real build's Makefile, and links a new
# heddle from that build's objects. Only the sources that the tutorial's diffs affect are compiled again.

PATCHED := $(sort $(shell cat $(CHECKOUT)/build/patched))
# A changed declaration of a parameter or a statistic changes the files that the build generates from it.
CHANGED := $(PATCHED) $(if $(filter $(DECLARATIONS) src/declarations.txt,$(PATCHED)),generated/)
BUILT := $(heddle_OBJECTS) $(libsimulator_la_OBJECTS)

# The compiler has listed each object's source and headers in a file of .deps.
reads_a_changed_file = $(shell grep -lsF $(CHANGED:%=-e %) $(dir $1)$(DEPDIR)/$(basename $(notdir $1)).P*o)
STALE := $(foreach object,$(BUILT),$(if $(call reads_a_changed_file,$(object)),$(basename $(object))))

# A new source counts only if its folder's sources.am lists it, as in a real build.
is_listed = $(shell grep -lF %D%/$(notdir $1) $(CHECKOUT)/$(dir $1)sources.am)
NEW := $(foreach file,$(filter %.c,$(PATCHED)),$(if $(wildcard $(srcdir)/$(file)),,$(if $(call is_listed,$(file)),$(file))))

# The path of xml/ is compiled in, and must become that of the scratch copy.
NAMING_XML := $(shell cd $(CHECKOUT) && grep -rl --include='*.c' SOURCE_HARDWARE_FOLDER src)

FRESH := $(sort $(STALE) $(basename $(NEW) $(NAMING_XML)))
FRESH_OBJECTS := $(FRESH:%=$(CHECKOUT)/%.fresh.o)

scratch-declarations:
	$(MAKE) -C $(CHECKOUT)/build -f ../src/declarations.am srcdir=.. VPATH=.. CC='$(CC)' AWK='$(AWK)' MKDIR_P='mkdir -p' declarations

%.fresh.o: DEFAULT_INCLUDES = -I$(CHECKOUT)/build -I.
%.fresh.o: srcdir = $(CHECKOUT)
%.fresh.o: abs_srcdir = $(CHECKOUT)
%.fresh.o: %.c scratch-declarations
	$(COMPILE) -O0 -g0 -c -o $@ $<
%.fresh.o: %.cpp scratch-declarations
	$(CXXCOMPILE) -O0 -g0 -c -o $@ $<

# The linker takes from the library only what the fresh objects do not define.
rebuild: $(FRESH_OBJECTS)
	rm -f $(CHECKOUT)/build/heddle
	$(LIBTOOL) --silent --tag=CXX --mode=link $(CXXLD) $(CXXFLAGS) $(heddle_LDFLAGS) $(LDFLAGS) -o $(CHECKOUT)/build/heddle \
		$(FRESH_OBJECTS) $(filter-out $(FRESH:%=%.o),$(heddle_OBJECTS)) $(heddle_LDADD) $(LIBS)

.PHONY: scratch-declarations rebuild
