#include "config/plugin.h"

#include "config/rules.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <libxml/xpath.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* Listing plug-ins */

/* Copies a name in small letters. It must suit a policy, an XML attribute and a statistic's key alike. */
static bool copy_name(char name[NAME_BYTES], struct text text, struct error *error)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyz0123456789-_";
    text = text_trim(text);
    snprintf(name, NAME_BYTES, "%.*s", TEXT_ARGUMENTS(text));
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (isalpha((unsigned char)name[0]) && strspn(name, allowed) == text.length)
        return true;
    return error_set(error, "\"%.*s\" is not a name: a letter, and then up to %d letters, digits, - or _",
                     TEXT_ARGUMENTS(text), NAME_BYTES - 2);
}

/* Finds the plug-in of that name, and adds it if it is new. */
static struct plugin *need_plugin(struct hardware *hardware, struct text typed_name, struct error *error)
{
    char name[NAME_BYTES];
    if (!copy_name(name, typed_name, error))
        return NULL;
    FOR_EACH_PLUGIN(plugin, hardware)
        if (strcmp(plugin->name, name) == 0)
            return plugin;
    if (hardware->plugin_count == MAX_PLUGINS) {
        error_write(error, "there can be at most %d plug-ins", MAX_PLUGINS);
        return NULL;
    }
    struct plugin *added = &hardware->plugins[hardware->plugin_count++];
    snprintf(added->name, sizeof added->name, "%s", name);
    return added;
}

static bool is_absolute(struct text path)
{
    return path.length && path.start[0] == '/';
}

/* Sets a plug-in's file. The path is made absolute, so that config.xml finds it from anywhere. */
static bool assign_file(struct plugin *plugin, struct text file, struct text folder, struct error *error)
{
    if (is_absolute(file))
        folder = text_of("");
    char here[PATH_MAX] = "";
    bool needs_here = !is_absolute(file) && !is_absolute(folder);
    if (needs_here && !getcwd(here, sizeof here))
        return error_set(error, "cannot find the present folder: %s", strerror(errno));
    int length = snprintf(plugin->file, sizeof plugin->file, "%s%s%.*s%.*s", here, needs_here ? "/" : "",
                          TEXT_ARGUMENTS(folder), TEXT_ARGUMENTS(file));
    if (!file.length || length >= (int)sizeof plugin->file)
        return error_set(error, "a plug-in's file needs a path of 1 to %zu bytes", sizeof plugin->file - 1);
    return true;
}

static struct plugin_setting *find_setting(struct plugin *plugin, const char *name)
{
    for (size_t i = 0; i < plugin->setting_count; i++)
        if (strcmp(plugin->settings[i].name, name) == 0)
            return &plugin->settings[i];
    return NULL;
}

/* Adds a setting to a plug-in that has room for it. */
static struct plugin_setting *add_setting(struct plugin *plugin, const char *name, double value)
{
    struct plugin_setting *setting = &plugin->settings[plugin->setting_count++];
    snprintf(setting->name, sizeof setting->name, "%s", name);
    setting->value = value;
    return setting;
}

static bool assign_parameter(struct plugin *plugin, const char *name, struct text value, const char *place,
                             struct error *error)
{
    char text[VALUE_BYTES];
    snprintf(text, sizeof text, "%.*s", TEXT_ARGUMENTS(value));
    /* Unlike strtod, this takes no notice of a host program's locale. */
    double number = xmlXPathCastStringToNumber(BAD_CAST text);
    if (!isfinite(number) || !strpbrk(text, "0123456789"))
        return error_set(error, "%s=\"%s\": expected a number, such as 4 or 0.25", name, text);

    struct plugin_setting *setting = find_setting(plugin, name);
    if (setting)
        setting->value = number;
    else if (plugin->setting_count < MAX_PLUGIN_VALUES)
        setting = add_setting(plugin, name, number);
    else
        return error_set(error, "a plug-in has at most %d parameters", MAX_PLUGIN_VALUES);
    snprintf(setting->place, sizeof setting->place, "%s", place);
    return true;
}

/* Does the work of plugin_assign, which adds the place to an error. */
static bool assign_attribute(struct hardware *hardware, struct text name, struct text attribute, struct text value,
                             struct text folder, const char *place, struct error *error)
{
    struct plugin *plugin = need_plugin(hardware, name, error);
    char key[NAME_BYTES];
    if (!plugin || !copy_name(key, attribute, error))
        return false;
    plugin->layer = hardware->layer;
    bool is_file = strcmp(key, "file") == 0;
    /* A plug-in's place is where its file was given, or else where it was first named. */
    if (is_file || !plugin->place[0])
        snprintf(plugin->place, sizeof plugin->place, "%s", place);
    if (is_file)
        return assign_file(plugin, text_trim(value), folder, error);
    return assign_parameter(plugin, key, text_trim(value), place, error);
}

bool plugin_assign(struct hardware *hardware, struct text name, struct text attribute, struct text value,
                   struct text folder, const char *place, struct error *error)
{
    /* The end of a long place is the part that names the file and the line. */
    place += strlen(place) - MIN(strlen(place), PLACE_BYTES - 1);
    if (assign_attribute(hardware, name, attribute, value, folder, place, error))
        return true;
    error_prepend(error, "%s: ", place);
    return false;
}

/* Loading plug-ins */

/* Checks the name of the parameter, or of the statistic, at an index of a plug-in's own list. */
static bool check_declared_name(const char *name, size_t index, struct error *error)
{
    if (index == MAX_PLUGIN_VALUES)
        return error_set(error, "it has more than %d parameters or statistics", MAX_PLUGIN_VALUES);
    char copy[NAME_BYTES];
    bool is_name = copy_name(copy, text_of(name), error);
    bool is_reserved = strcmp(name, "file") == 0 || strcmp(name, "name") == 0;
    if (!is_name || is_reserved || strcmp(copy, name) != 0)
        return error_set(error, "its \"%s\" needs another name, of small letters, digits, - or _", name);
    return true;
}

/* Checks what a plug-in's code declares, and counts its statistics. */
static bool check_code(struct plugin *plugin, struct error *error)
{
    const struct heddle_plugin *code = plugin->code;
    if (!code->version || code->version > HEDDLE_PLUGIN_VERSION)
        return error_set(error, "its .version is %u, and this Heddle takes 1 to %d; give HEDDLE_PLUGIN_VERSION",
                         code->version, HEDDLE_PLUGIN_VERSION);
    for (size_t i = 0; code->parameters && code->parameters[i].name; i++)
        if (!check_declared_name(code->parameters[i].name, i, error))
            return false;
    for (size_t i = 0; code->statistics && code->statistics[i].name; i++) {
        if (!check_declared_name(code->statistics[i].name, i, error))
            return false;
        plugin->statistic_count = i + 1;
    }
    if (!code->touch_way != !code->choose_victim)
        return error_set(error, "it needs both touch_way and choose_victim, or neither");
    return true;
}

static bool load_code(struct plugin *plugin, struct error *error)
{
    if (!plugin->file[0])
        return error_set(error, "it has no file; give <plugin file=\"...\"/> or --set plugin.%s.file=...",
                         plugin->name);
    void *library = dlopen(plugin->file, RTLD_NOW | RTLD_LOCAL);
    plugin->code = library ? dlsym(library, "heddle_plugin") : NULL;
    if (!plugin->code)
        return error_set(error, "%s", dlerror());
    return check_code(plugin, error);
}

/* Refuses a setting for which the plug-in's code declares no parameter. */
static bool check_setting(const struct plugin *plugin, const struct plugin_setting *setting, struct error *error)
{
    const struct heddle_parameter *declared = plugin->code->parameters;
    struct nearest_name nearest = {.typed = text_of(setting->name)};
    for (size_t i = 0; declared && declared[i].name; i++) {
        if (strcmp(declared[i].name, setting->name) == 0)
            return true;
        nearest_name_offer(&nearest, text_of(declared[i].name));
    }
    error_write(error, "%s: plug-in %s has no parameter \"%s\"", setting->place, plugin->name, setting->name);
    nearest_name_suggest(&nearest, error);
    return false;
}

/* Fills in the plug-in's `values`, from its settings and its defaults. */
static bool resolve_parameters(struct plugin *plugin, struct error *error)
{
    for (size_t i = 0; i < plugin->setting_count; i++)
        if (!check_setting(plugin, &plugin->settings[i], error))
            return false;
    const struct heddle_parameter *declared = plugin->code->parameters;
    for (size_t i = 0; declared && declared[i].name; i++) {
        const struct plugin_setting *setting = find_setting(plugin, declared[i].name);
        if (!setting)
            setting = add_setting(plugin, declared[i].name, declared[i].default_value);
        plugin->values[i] = setting->value;
    }
    return true;
}

/* Refuses a plug-in that has nothing but policies, if no parameter names it, since it would then do nothing. */
static bool check_is_used(const struct hardware *hardware, const struct plugin *plugin, struct error *error)
{
    const struct heddle_plugin *code = plugin->code;
    if (code->instructions || code->observe)
        return true;
    const struct {
        const char *path;
        bool is_offered;
    } policies[] = {
        {.path = "sm.scheduler", .is_offered = code->pick_warp},
        {.path = "sm.l1.replacement", .is_offered = code->choose_victim},
        {.path = "l2.replacement", .is_offered = code->choose_victim},
        {.path = "dram.scheduler", .is_offered = code->goes_before},
        {.path = "noc.routing", .is_offered = code->route},
    };
    const char *first_offered = NULL;
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        if (!policies[i].is_offered)
            continue;
        const char *chosen = parameter_field(hardware, parameter_at(text_of(policies[i].path)));
        if (strcmp(chosen, plugin->name) == 0 || !hardware_was_chosen_for(hardware, plugin->layer, policies[i].path))
            return true;
        if (!first_offered)
            first_offered = policies[i].path;
    }
    if (!first_offered)
        return true;
    return error_set(error, "%s: plug-in %s cannot take effect, since no policy names it; give %s=\"%s\"",
                     plugin->place, plugin->name, first_offered, plugin->name);
}

bool plugins_load(struct hardware *hardware, struct error *error)
{
    FOR_EACH_PLUGIN(plugin, hardware) {
        if (!load_code(plugin, error)) {
            error_prepend(error, "%s: plug-in %s: ", plugin->place, plugin->name);
            return false;
        }
        if (!resolve_parameters(plugin, error))
            return false;
        if (!check_is_used(hardware, plugin, error))
            return false;
    }
    return true;
}

/* Using plug-ins */

/* Whether the plug-in's code has the function at an offset of `struct heddle_plugin`. */
static bool has_function(const struct plugin *plugin, size_t member)
{
    if (!plugin->code)
        return false;
    void (*function)(void) = NULL;
    memcpy((void *)&function, (const char *)plugin->code + member, sizeof function);
    return function != NULL;
}

struct plugin *plugin_for_policy(const struct hardware *hardware, const char *path, size_t member)
{
    const char *name = parameter_field(hardware, parameter_at(text_of(path)));
    FOR_EACH_PLUGIN(plugin, hardware)
        if (strcmp(plugin->name, name) == 0 && has_function(plugin, member))
            return plugin;
    return NULL;
}

bool plugins_behaved(const struct hardware *hardware, struct error *error)
{
    FOR_EACH_PLUGIN(plugin, hardware)
        if (plugin->invalid_answer)
            return error_set(error, "plug-in %s %s; Heddle chose in its place, so the results are not the plug-in's",
                             plugin->name, plugin->invalid_answer);
    return true;
}
