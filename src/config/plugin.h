/* The plug-ins that hardware names. Reading a file only lists them: no code is loaded until plugins_load. Each is a
 * `struct plugin` inside the hardware. include/heddle/plugin.h is what their authors see. */
#pragma once

#include "base/text.h"
#include "config/hardware.h"

#include <heddle/plugin.h>

/* Gives a plug-in its file or one of its parameters, and adds the plug-in if it is new. The XML reader and --set call
 * this. A relative file is taken from `folder`, unless that is empty. `place` says where the value was typed. */
bool plugin_assign(struct hardware *hardware, struct text name, struct text attribute, struct text value,
                   struct text folder, const char *place, struct error *error);

/* Loads and checks each plug-in's code, and gives defaults to the parameters that were not given. It is called once the
 * hardware has been checked. The code is never unloaded. */
bool plugins_load(struct hardware *hardware, struct error *error);

/* Finds the plug-in that the policy parameter at `path` names, if it has the function at offset `member` of
 * `struct heddle_plugin`. Otherwise it gives null, and the policy is to be looked for among Heddle's own. */
struct plugin *plugin_for_policy(const struct hardware *hardware, const char *path, size_t member);

/* Calls plugin_for_policy for the member of that name. */
#define PLUGIN_FOR_POLICY(hardware, path, member) \
    plugin_for_policy(hardware, path, offsetof(struct heddle_plugin, member))

/* Loops over the plug-ins. They are not const, since a plug-in's statistics and its `invalid_answer` change during a
 * run. Nothing else in the hardware does. */
#define FOR_EACH_PLUGIN(name, hardware)                              \
    for (struct plugin *name = (struct plugin *)(hardware)->plugins; \
         name < (hardware)->plugins + (hardware)->plugin_count; name++)

/* The first argument for a call to one of the plug-in's functions. */
static inline struct heddle_self plugin_self(struct plugin *plugin)
{
    return (struct heddle_self){.parameters = plugin->values, .statistics = plugin->statistics};
}

/* Fails if a plug-in has given an answer that could not be used, so that the results are not its own. It is called at
 * the end of a run. */
bool plugins_behaved(const struct hardware *hardware, struct error *error);
