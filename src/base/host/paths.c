#include "base/host/paths.h"

#include <dlfcn.h>
#include <libgen.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The library or the executable that holds this code. The loader has no name for an executable. */
static const char *own_file(void)
{
    Dl_info info;
    struct link_map *file = NULL;
    if (dladdr1((void *)own_file, &info, (void **)&file, RTLD_DL_LINKMAP) && file->l_name[0])
        return file->l_name;
    return "/proc/self/exe";
}

/* Gives the first of some places that holds the file `marker`, or else the folder `installed`. A relative place starts
 * from this code's own file, so that a build tree and a moved installation both work. */
static void find_folder(char path[PATH_MAX], const char *const *places, const char *marker, const char *installed)
{
    char file[PATH_MAX];
    const char *own_folder = realpath(own_file(), file) ? dirname(file) : NULL;
    for (const char *const *place = places; own_folder && *place; place++) {
        if (**place == '/')
            snprintf(path, PATH_MAX, "%s", *place);
        else
            snprintf(path, PATH_MAX, "%.2000s/%s", own_folder, *place);
        char marker_path[PATH_MAX + 32];
        snprintf(marker_path, sizeof marker_path, "%s/%s", path, marker);
        if (access(marker_path, R_OK) == 0)
            return;
    }
    snprintf(path, PATH_MAX, "%s", installed);
}

static const char *const library_places[] = {".libs", "../.libs", "../lib/heddle", NULL};

void find_library_folder(char path[PATH_MAX])
{
    find_folder(path, library_places, "libcudart.so.13", INSTALLED_LIBRARY_FOLDER);
}

static bool in_build_tree(void)
{
    char path[PATH_MAX];
    find_library_folder(path);
    return strcmp(strrchr(path, '/'), "/.libs") == 0;
}

void find_hardware_folder(char path[PATH_MAX])
{
    find_folder(path, (const char *[]){in_build_tree() ? SOURCE_HARDWARE_FOLDER : "../share/heddle", NULL}, "a100.xml",
                INSTALLED_HARDWARE_FOLDER);
}

void find_page_folder(char path[PATH_MAX])
{
    const char *place = in_build_tree() ? SOURCE_HARDWARE_FOLDER "/../src/study/report/page" : "../share/heddle/report";
    find_folder(path, (const char *[]){place, NULL}, "report.html", INSTALLED_HARDWARE_FOLDER "/report");
}
