#include "cli/cli.h"

#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

/* Tries places relative to the executable, so that a build tree and a moved installation both work. */
static void find_folder(char path[PATH_MAX], const char *const *relative_places, const char *marker,
                        const char *installed)
{
    char executable[PATH_MAX / 2] = "", probe[PATH_MAX + 32];
    const char *folder = readlink("/proc/self/exe", executable, sizeof executable - 1) > 0 ? dirname(executable) : NULL;
    for (; folder && *relative_places; relative_places++) {
        snprintf(path, PATH_MAX, "%s/%s", **relative_places == '/' ? "" : folder,
                 *relative_places + (**relative_places == '/'));
        snprintf(probe, sizeof probe, "%s/%s", path, marker);
        if (access(probe, R_OK) == 0)
            return;
    }
    snprintf(path, PATH_MAX, "%s", installed);
}

void find_library_folder(char path[PATH_MAX])
{
    find_folder(path, (const char *[]){".libs", "../lib/heddle", NULL}, "libcudart.so.13", INSTALLED_LIBRARY_FOLDER);
}

void find_hardware_folder(char path[PATH_MAX])
{
    find_library_folder(path);
    bool in_build_tree = strcmp(strrchr(path, '/'), "/.libs") == 0;
    find_folder(path, (const char *[]){in_build_tree ? SOURCE_HARDWARE_FOLDER : "../share/heddle", NULL}, "a100.xml",
                INSTALLED_HARDWARE_FOLDER);
}
