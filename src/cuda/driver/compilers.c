/* NVRTC and nvJitLink give a cubin, which holds its PTX only if it was built with -lineinfo. The functions here are
 * found before those libraries' own, add that option, and call the real ones. */
#include "base/list.h"
#include "cuda/entry.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

enum { NVRTC_OUT_OF_MEMORY = 1, LINKER_INTERNAL_ERROR = 6 };

/* A search among the loaded files for those whose names contain `library`. */
struct search {
    const char *library, *symbol;
    LIST(char *) files;
};

/* Adds a loaded file to a search if its name matches, for dl_iterate_phdr. Returns nonzero to stop, when out of
 * memory. */
static int note_file(struct dl_phdr_info *file, size_t size, void *subject)
{
    struct search *search = subject;
    return size && strstr(basename(file->dlpi_name), search->library) &&
           !LIST_APPEND(&search->files, strdup(file->dlpi_name));
}

/* Finds a library's own function. Python loads libraries privately, where RTLD_NEXT does not look, so this also tries
 * each loaded file of that name. */
static void *find_real(const char *library, const char *symbol)
{
    struct search search = {.library = library, .symbol = symbol};
    void *found = dlsym(RTLD_NEXT, symbol);
    if (!found)
        dl_iterate_phdr(note_file, &search);
    FOR_EACH_ITEM(file, &search.files) {
        void *loaded = *file && !found ? dlopen(*file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (loaded) {
            found = dlsym(loaded, symbol);
            dlclose(loaded);
        }
        free(*file);
    }
    free(search.files.items);
    if (!found)
        complain("%s was called, but no %s is loaded", symbol, library);
    return found;
}

/* Whether an option already keeps the PTX. */
static bool gives_lines(const char *option)
{
    static const char *const options[] = {"-lineinfo", "--generate-line-info", "-G", "--device-debug", "-g"};
    for (size_t i = 0; option && i < COUNT_OF(options); i++)
        if (strcmp(option, options[i]) == 0)
            return true;
    return false;
}

/* Calls a compiler's real function with -lineinfo added. Both compilers take an object, a count and the options.
 * `failure` is the compiler's code for an error of ours. */
static int call_with_lines(const char *library, const char *symbol, int failure, void *subject, int count,
                           const char **options)
{
    int (*real)(void *, int, const char **) = find_real(library, symbol);
    bool needs_none = count < 0 || (count && !options);
    for (int i = 0; i < count && !needs_none; i++)
        needs_none = gives_lines(options[i]);
    if (!real || needs_none)
        return real ? real(subject, count, options) : failure;
    const char **longer = calloc((size_t)count + 1, sizeof *longer);
    if (!longer)
        return failure;
    for (int i = 0; i < count; i++)
        longer[i] = options[i];
    longer[count] = "-lineinfo";
    int result = real(subject, count + 1, longer);
    free(longer);
    return result;
}

#define WRAP(name, library, failure)                                              \
    EXPORT int name(void *subject, int count, const char **options)               \
    {                                                                             \
        return call_with_lines(library, #name, failure, subject, count, options); \
    }
#define WRAP_LINKER(version) WRAP(__nvJitLinkCreate_##version, "libnvJitLink.", LINKER_INTERNAL_ERROR)

WRAP(nvrtcCompileProgram, "libnvrtc.", NVRTC_OUT_OF_MEMORY)
WRAP(nvJitLinkCreate, "libnvJitLink.", LINKER_INTERNAL_ERROR)
// clang-format off
WRAP_LINKER(12_0) WRAP_LINKER(12_1) WRAP_LINKER(12_2) WRAP_LINKER(12_3) WRAP_LINKER(12_4) WRAP_LINKER(12_5)
WRAP_LINKER(12_6) WRAP_LINKER(12_7) WRAP_LINKER(12_8) WRAP_LINKER(12_9)
WRAP_LINKER(13_0) WRAP_LINKER(13_1) WRAP_LINKER(13_2) WRAP_LINKER(13_3) WRAP_LINKER(13_4)
    // clang-format on
