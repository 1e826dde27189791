/* The replacement policy that passes each question on to a plug-in. */
#include "config/plugin.h"
#include "gpu/cache/replacement/replacement.h"

enum { MOST_WAYS = 256 };

/* A set in the form that heddle/plugin.h gives it. */
struct shown_set {
    struct heddle_set set;
    uint64_t addresses[MOST_WAYS];
    uint8_t states[MOST_WAYS];
};

static void show_set(const struct cache_set *set, struct shown_set *shown)
{
    shown->set = (struct heddle_set){.ways = set->ways, .lines = shown->addresses, .states = shown->states};
    for (unsigned way = 0; way < set->ways; way++) {
        uint64_t tag = set->lines[way].tag;
        shown->addresses[way] = tag ? (tag - 1) * LINE_BYTES : NEVER;
        shown->states[way] = set->lines[way].policy_state;
    }
}

/* Tells the plug-in of a hit or a fill, and keeps the states that it leaves. */
static struct cache_line *touch_way(const struct cache_set *set, const struct shown_set *shown, unsigned way,
                                    bool is_hit)
{
    struct plugin *plugin = set->policy->plugin;
    struct heddle_self self = plugin_self(plugin);
    plugin->code->touch_way(&self, &shown->set, way, is_hit);
    for (unsigned each = 0; each < set->ways; each++)
        set->lines[each].policy_state = shown->states[each];
    return &set->lines[way];
}

/* The plug-in is asked only when no way is empty. */
static unsigned choose_victim(const struct cache_set *set, const struct shown_set *shown)
{
    for (unsigned way = 0; way < set->ways; way++)
        if (!set->lines[way].tag)
            return way;
    struct plugin *plugin = set->policy->plugin;
    struct heddle_self self = plugin_self(plugin);
    unsigned way = plugin->code->choose_victim(&self, &shown->set);
    if (way < set->ways)
        return way;
    plugin->invalid_answer = "chose a way that its set does not have";
    return 0;
}

static struct cache_line *on_hit(const struct cache_set *set, unsigned way, const struct line_access *access)
{
    (void)access;
    struct shown_set shown;
    show_set(set, &shown);
    return touch_way(set, &shown, way, true);
}

static struct cache_line *make_room(const struct cache_set *set, const struct line_access *access)
{
    struct shown_set shown;
    show_set(set, &shown);
    unsigned way = choose_victim(set, &shown);
    shown.addresses[way] = access->line * LINE_BYTES;
    return touch_way(set, &shown, way, false);
}

bool replacement_find(const struct hardware *hardware, const char *path, struct replacement *found, struct error *error)
{
    struct plugin *plugin = PLUGIN_FOR_POLICY(hardware, path, choose_victim);
    if (plugin) {
        *found = (struct replacement){.name = plugin->name, .on_hit = on_hit, .make_room = make_room, .plugin = plugin};
        return true;
    }
    const struct replacement *listed = hardware_policy(hardware, path, replacements, error);
    if (listed)
        *found = *listed;
    return listed;
}
