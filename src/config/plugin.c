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

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"

/* Such a name can be a policy's, an attribute's and part of a statistic's. */
static bool copy_name(char name[NAME_BYTES], struct text text, struct error *error)
{
    text = text_trim(text);
    snprintf(name, NAME_BYTES, "%.*s", TEXT_ARGUMENTS(text));
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return (isalpha((unsigned char)name[0]) && strspn(name, NAME_LETTERS) == text.length) ||
           error_set(error, "\"%.*s\" is not a name: a letter, and then up to %d letters, digits, - or _",
                     TEXT_ARGUMENTS(text), NAME_BYTES - 2);
}

static struct plugin *need_plugin(struct hardware *hardware, struct text text, struct error *error)
{
    char name[NAME_BYTES];
    if (!copy_name(name, text, error))
        return NULL;
    struct plugin *plugin = hardware->plugins;
    while (plugin < hardware->plugins + hardware->plugin_count && strcmp(plugin->name, name) != 0)
        plugin++;
    if (plugin == hardware->plugins + MAX_PLUGINS) {
        error_write(error, "there can be at most %d plug-ins", MAX_PLUGINS);
        return NULL;
    }
    if (plugin == hardware->plugins + hardware->plugin_count)
        memcpy(hardware->plugins[hardware->plugin_count++].name, name, NAME_BYTES);
    return plugin;
}

/* The path is made absolute, so that config.xml finds it from anywhere. */
static bool assign_file(struct plugin *plugin, struct text file, struct text folder, struct error *error)
{
    char here[PATH_MAX] = "";
    bool is_absolute = file.length && file.start[0] == '/';
    folder.length = is_absolute ? 0 : folder.length;
    if (!is_absolute && !(folder.length && folder.start[0] == '/') && !getcwd(here, sizeof here))
        return error_set(error, "cannot find the present folder: %s", strerror(errno));
    int length = snprintf(plugin->file, sizeof plugin->file, "%s%s%.*s%.*s", here, here[0] ? "/" : "",
                          TEXT_ARGUMENTS(folder), TEXT_ARGUMENTS(file));
    return (file.length && length < (int)sizeof plugin->file) ||
           error_set(error, "a plug-in's file needs a path of 1 to %zu bytes", sizeof plugin->file - 1);
}

static size_t find_setting(const struct plugin *plugin, const char *name)
{
    size_t index = 0;
    while (index < plugin->setting_count && strcmp(plugin->settings[index].name, name) != 0)
        index++;
    return index;
}

static bool assign_parameter(struct plugin *plugin, const char *name, struct text value, const char *place,
                             struct error *error)
{
    size_t index = find_setting(plugin, name);
    char text[VALUE_BYTES];
    snprintf(text, sizeof text, "%.*s", TEXT_ARGUMENTS(value));
    /* Unlike strtod, this takes no notice of a host program's locale. */
    double number = xmlXPathCastStringToNumber(BAD_CAST text);
    if (!isfinite(number) || !strpbrk(text, "0123456789"))
        return error_set(error, "%s=\"%s\": expected a number, such as 4 or 0.25", name, text);
    if (index == MAX_PLUGIN_VALUES)
        return error_set(error, "a plug-in has at most %d parameters", MAX_PLUGIN_VALUES);
    plugin->setting_count += index == plugin->setting_count;
    struct plugin_setting *setting = &plugin->settings[index];
    snprintf(setting->name, sizeof setting->name, "%s", name);
    snprintf(setting->place, sizeof setting->place, "%s", place);
    setting->value = number;
    return true;
}

bool plugin_assign(struct hardware *hardware, struct text name, struct text attribute, struct text value,
                   struct text folder, const char *place, struct error *error)
{
    char key[NAME_BYTES];
    struct plugin *plugin = need_plugin(hardware, name, error);
    place += strlen(place) - MIN(strlen(place), PLACE_BYTES - 1);
    bool is_named = plugin && copy_name(key, attribute, error), is_file = is_named && strcmp(key, "file") == 0;
    if (plugin)
        plugin->layer = hardware->layer;
    if (plugin && (is_file || !plugin->place[0]))
        snprintf(plugin->place, sizeof plugin->place, "%s", place);
    if (is_file ? assign_file(plugin, text_trim(value), folder, error)
                : is_named && assign_parameter(plugin, key, text_trim(value), place, error))
        return true;
    error_prepend(error, "%s: ", place);
    return false;
}

static bool is_declared_well(const char *name, size_t index, struct error *error)
{
    char copy[NAME_BYTES];
    if (index == MAX_PLUGIN_VALUES)
        return error_set(error, "it has more than %d parameters or statistics", MAX_PLUGIN_VALUES);
    return (copy_name(copy, text_of(name), error) && strcmp(copy, name) == 0 && strcmp(name, "file") != 0 &&
            strcmp(name, "name") != 0) ||
           error_set(error, "its \"%s\" needs another name, of small letters, digits, - or _", name);
}

static bool open_code(struct plugin *plugin, struct error *error)
{
    if (!plugin->file[0])
        return error_set(error, "it has no file; give <plugin file=\"...\"/> or --set plugin.%s.file=...",
                         plugin->name);
    void *library = dlopen(plugin->file, RTLD_NOW | RTLD_LOCAL);
    const struct heddle_plugin *code = plugin->code = library ? dlsym(library, "heddle_plugin") : NULL;
    if (!code)
        return error_set(error, "%s", dlerror());
    if (!code->version || code->version > HEDDLE_PLUGIN_VERSION)
        return error_set(error, "its .version is %u, and this Heddle takes 1 to %d; give HEDDLE_PLUGIN_VERSION",
                         code->version, HEDDLE_PLUGIN_VERSION);
    for (size_t i = 0; code->parameters && code->parameters[i].name; i++)
        if (!is_declared_well(code->parameters[i].name, i, error))
            return false;
    for (size_t i = 0; code->statistics && code->statistics[i].name; plugin->statistic_count = ++i)
        if (!is_declared_well(code->statistics[i].name, i, error))
            return false;
    return !code->touch_way == !code->choose_victim ||
           error_set(error, "it needs both touch_way and choose_victim, or neither");
}

static bool settle_parameters(struct plugin *plugin, struct error *error)
{
    const struct heddle_parameter *declared = plugin->code->parameters;
    for (const struct plugin_setting *setting = plugin->settings; setting < plugin->settings + plugin->setting_count;
         setting++) {
        struct nearest_name nearest = {.typed = text_of(setting->name)};
        size_t i = 0;
        for (; declared && declared[i].name && strcmp(declared[i].name, setting->name) != 0; i++)
            nearest_name_offer(&nearest, text_of(declared[i].name));
        if (declared && declared[i].name)
            continue;
        error_write(error, "%s: plug-in %s has no parameter \"%s\"", setting->place, plugin->name, setting->name);
        nearest_name_suggest(&nearest, error);
        return false;
    }
    for (size_t i = 0; declared && declared[i].name; i++) {
        size_t index = find_setting(plugin, declared[i].name);
        if (index == plugin->setting_count) {
            plugin->settings[plugin->setting_count++].value = declared[i].default_value;
            snprintf(plugin->settings[index].name, NAME_BYTES, "%s", declared[i].name);
        }
        plugin->values[i] = plugin->settings[index].value;
    }
    return true;
}

/* A plug-in that has nothing but policies does nothing until a parameter names it. */
static bool check_use(const struct hardware *hardware, const struct plugin *plugin, struct error *error)
{
    const struct heddle_plugin *code = plugin->code;
    const struct {
        bool is_offered;
        const char *path, *chosen;
    } policies[] = {
        {code->pick_warp, "sm.scheduler", hardware->sm.scheduler},
        {code->choose_victim, "sm.l1.replacement", hardware->sm.l1.replacement},
        {code->choose_victim, "l2.replacement", hardware->l2.replacement},
        {code->goes_before, "dram.scheduler", hardware->dram.scheduler},
        {code->route, "noc.routing", hardware->noc.routing},
    };
    const char *offered = NULL;
    for (size_t i = COUNT_OF(policies); i-- > 0;) {
        if (!policies[i].is_offered)
            continue;
        if (strcmp(policies[i].chosen, plugin->name) == 0 ||
            !hardware_was_chosen_for(hardware, plugin->layer, policies[i].path))
            return true;
        offered = policies[i].path;
    }
    if (!offered || code->instructions || code->observe)
        return true;
    return error_set(error, "%s: plug-in %s cannot take effect, since no policy names it; give %s=\"%s\"",
                     plugin->place, plugin->name, offered, plugin->name);
}

bool plugins_load(struct hardware *hardware, struct error *error)
{
    FOR_EACH_PLUGIN(plugin, hardware) {
        if (!open_code(plugin, error)) {
            error_prepend(error, "%s: plug-in %s: ", plugin->place, plugin->name);
            return false;
        }
        if (!settle_parameters(plugin, error) || !check_use(hardware, plugin, error))
            return false;
    }
    return true;
}

struct plugin *plugin_for_policy(const struct hardware *hardware, const char *path, size_t member)
{
    const char *name = (const char *)hardware + parameter_find(text_of(path))->offset;
    FOR_EACH_PLUGIN(plugin, hardware)
        if (plugin->code && strcmp(plugin->name, name) == 0 &&
            *(void *const *)(const void *)((const char *)plugin->code + member))
            return plugin;
    return NULL;
}

bool plugins_behaved(const struct hardware *hardware, struct error *error)
{
    FOR_EACH_PLUGIN(plugin, hardware)
        if (plugin->misdeed)
            return error_set(error, "plug-in %s %s; Heddle chose in its place, so the results are not the plug-in's",
                             plugin->name, plugin->misdeed);
    return true;
}
