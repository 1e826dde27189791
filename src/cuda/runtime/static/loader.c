/* nvcc links NVIDIA's runtime statically by default. This finds each copy of it as the program and its libraries are
 * loaded, and has Heddle's runtime take its place.
 *
 * That must happen before a file's constructors, which register its kernels. The start-up code that the linker puts in
 * every file first calls __gmon_start__, if anything defines it, so that a profiler can start. This library defines
 * it. A wrapper of dlopen would come too late, and would change whose RUNPATH the loader searches. */
#include "cuda/entry.h"
#include "cuda/runtime/static/redirect.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/auxv.h>

EXPORT void __gmon_start__(void); // NOLINT(bugprone-reserved-identifier)

/* How many objects the loader had ever loaded when this last looked. The loader's lock protects it. */
static unsigned long long objects_seen;

/* Redirects the static runtime of one loaded program or library, if it has one. */
static void replace_runtime_in(const struct link_map *object)
{
    /* This library has all the marks of a static runtime. */
    if (object->l_ld == _DYNAMIC)
        return;
    struct public_functions functions = {0};
    bool is_program = !object->l_name[0];
    const char *file = is_program ? (const char *)getauxval(AT_EXECFN) : object->l_name;
    /* Where a program is started as "ld.so PROGRAM", /proc/self/exe is the loader. */
    if (!is_program || !public_functions_read(&functions, "/proc/self/exe", object))
        public_functions_read(&functions, file, object);
    redirect_runtime(&functions, file);
    public_functions_free(&functions);
}

static int note_objects_loaded(struct dl_phdr_info *first, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = first->dlpi_adds;
    return true;
}

/* Does that for the objects that have just been loaded. The loader maps a library, and all that it needs, before it
 * starts any of them. They are the last of its list. The count also has those of a dlopen that failed, so an object can
 * come here twice. */
static void replace_runtime_in_last_objects(unsigned long long count)
{
    const struct link_map *object = _r_debug.r_map;
    while (object->l_next)
        object = object->l_next;
    for (; object && count; object = object->l_prev, count--)
        replace_runtime_in(object);
}

/* Whether the program defines __gmon_start__ itself. A program built with -pg has the profiler's __gmon_start__. Its
 * libraries call that one, and may have started by the time that this library calls its own. */
static bool program_has_taken_hook(void)
{
    void *program = dlopen(NULL, RTLD_LAZY);
    bool is_taken = program && dlsym(program, "__gmon_start__") != (void *)__gmon_start__;
    if (program)
        dlclose(program);
    return is_taken;
}

void __gmon_start__(void) // NOLINT(bugprone-reserved-identifier)
{
    unsigned long long objects_loaded = 0;
    dl_iterate_phdr(note_objects_loaded, &objects_loaded);
    if (objects_loaded == objects_seen)
        return;
    int programs_errno = errno;
    unsigned long long new_objects = objects_loaded - objects_seen;
    bool is_first_call = !objects_seen;
    objects_seen = objects_loaded;
    if (is_first_call && program_has_taken_hook())
        replace_runtime_in(_r_debug.r_map);
    else
        replace_runtime_in_last_objects(new_objects);
    errno = programs_errno;
}
