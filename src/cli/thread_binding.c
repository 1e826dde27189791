/* Keeps OpenMP's binding of threads for the user's program, and away from Heddle.
 *
 * A cluster's job script sets these variables for the program. But the OpenMP library reads them as it is loaded, and
 * binds Heddle's first thread to one core. Every thread and child would inherit that core: the program, QEMU,
 * and all the points of a sweep. So the variables are hidden until the library has started. */
#include "base/util.h"

#include <omp.h>
#include <string.h>

/* How the variables' names start. */
static const char *const binding_variables[] = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};

enum { MAX_HIDDEN = 32 };

/* The entries of the environment that are hidden, and where each belongs. */
static struct {
    char **place;
    char *text;
} hidden[MAX_HIDDEN];
static size_t hidden_count;

static bool binds_threads(const char *entry)
{
    for (size_t i = 0; i < COUNT_OF(binding_variables); i++)
        if (strncmp(entry, binding_variables[i], strlen(binding_variables[i])) == 0)
            return true;
    return false;
}

/* This runs before the C library has started, so it cannot use unsetenv. */
static void hide_variables(int argc, char **argv, char **environment)
{
    (void)argc, (void)argv;
    for (char **place = environment; *place && hidden_count < MAX_HIDDEN; place++) {
        if (!binds_threads(*place))
            continue;
        hidden[hidden_count].place = place;
        hidden[hidden_count].text = *place;
        hidden_count++;
        *place = "HEDDLE_HIDDEN=";
    }
}

/* The loader calls what this section lists before it starts any library. */
__attribute__((used, section(".preinit_array"))) static void (*const before_libraries)(int, char **,
                                                                                       char **) = hide_variables;

/* A program's constructors run after those of its libraries. */
__attribute__((constructor)) static void restore_variables(void)
{
    /* LLVM's OpenMP reads the environment at its first call. */
    if (hidden_count)
        omp_get_max_threads();
    for (size_t i = 0; i < hidden_count; i++)
        *hidden[i].place = hidden[i].text;
}
