#include "cuda/driver/launch/nvtx.h"

#include "base/list.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/link/connection.h"

#include <stdio.h>
#include <string.h>
#include <wchar.h>

enum { MAX_NAME_BYTES = 256 };

/* The start of nvtxEventAttributes_t. */
struct event_attributes {
    uint64_t ignored[4];
    enum { MESSAGE_PLAIN = 1, MESSAGE_WIDE, MESSAGE_REGISTERED } message_type;
    const void *message;
};

struct nvtx_range {
    const void *domain;
    uint64_t id;
    char name[MAX_NAME_BYTES];
};

typedef LIST(struct nvtx_range) range_list;

/* The ranges that any thread has started, under the driver's lock; how often that list has changed; and this thread's
 * stack. */
static range_list started;
static _Atomic uint64_t changes_of_started;
static _Thread_local range_list pushed;

/* The handle that the device last gave for this thread's ranges, and what tells whether it still stands for them. */
static _Thread_local struct {
    bool is_known;
    uint64_t changes_of_started;
    uint32_t generation, handle;
} named;

/* Makes a range with a wide name. Characters beyond ASCII become escapes, so that the name does not depend on the
 * program's locale. */
static struct nvtx_range wide_range(const wchar_t *name)
{
    struct nvtx_range range = {0};
    for (size_t length = 0; name && *name && length + sizeof "\\U00000000" < sizeof range.name; name++)
        length += (size_t)sprintf(range.name + length, *name > 0 && *name < 0x80 ? "%c" : "\\U%08x", (unsigned)*name);
    return range;
}

static struct nvtx_range plain_range(const char *name)
{
    struct nvtx_range range = {0};
    snprintf(range.name, sizeof range.name, "%s", name ? name : "");
    return range;
}

/* Makes a range from NVTX's attributes. A registered string's handle is its text, so it reads as a plain one. */
static struct nvtx_range described_range(const void *domain, const struct event_attributes *attributes)
{
    struct nvtx_range range = {0};
    if (attributes && attributes->message_type == MESSAGE_WIDE)
        range = wide_range(attributes->message);
    else if (attributes && attributes->message_type)
        range = plain_range(attributes->message);
    range.domain = domain;
    return range;
}

/* How many of this thread's pushed ranges are in a domain. */
static int depth_in(const void *domain)
{
    int depth = 0;
    FOR_EACH_ITEM(range, &pushed)
        depth += range->domain == domain;
    return depth;
}

/* Pushes a range, and returns its depth in its domain, counted from 0; or -1 on failure. */
static int push(struct nvtx_range range)
{
    named.is_known = false;
    return LIST_APPEND(&pushed, range) ? depth_in(range.domain) - 1 : -1;
}

/* Pops this thread's innermost range in a domain, and returns the depth that it had; or -1 if there is none. */
static int pop_in_domain(const void *domain)
{
    size_t after = pushed.count;
    while (after && pushed.items[after - 1].domain != domain)
        after--;
    if (!after)
        return -1;
    named.is_known = false;
    LIST_REMOVE(&pushed, &pushed.items[after - 1]);
    if (!pushed.count) {
        free(pushed.items);
        pushed = (range_list){0};
    }
    return depth_in(domain);
}

/* Starts a range that any thread may end, and returns its id; or 0 on failure. */
static uint64_t start(struct nvtx_range range)
{
    driver_lock();
    range.id = ++changes_of_started;
    bool added = LIST_APPEND(&started, range);
    driver_unlock(STATUS_OK);
    return added ? range.id : 0;
}

static void end(uint64_t id)
{
    driver_lock();
    for (size_t i = started.count; i-- > 0;)
        if (started.items[i].id == id)
            LIST_REMOVE(&started, &started.items[i]);
    changes_of_started++;
    driver_unlock(STATUS_OK);
}

/* Appends the names of some ranges, each with its NUL, to the `length` bytes of a payload. Returns the new length. */
static size_t add_names(char *names, size_t length, const range_list *ranges)
{
    FOR_EACH_ITEM(range, ranges)
        if (range->name[0] && length + sizeof range->name <= MAX_PAYLOAD_BYTES)
            length = (size_t)(stpcpy(names + length, range->name) + 1 - names);
    return length;
}

uint32_t nvtx_current_ranges(void)
{
    if (named.is_known && named.changes_of_started == changes_of_started && named.generation == connection_generation())
        return named.handle;
    char names[MAX_PAYLOAD_BYTES];
    struct reply reply = {0};
    driver_lock();
    named.changes_of_started = changes_of_started;
    uint32_t length = (uint32_t)add_names(names, add_names(names, 0, &started), &pushed);
    driver_unlock(STATUS_OK);
    named.is_known = !length || device_call((struct command){.kind = COMMAND_NAME_RANGES, .payload_bytes = length},
                                            names, &reply) == STATUS_OK;
    named.generation = connection_generation();
    named.handle = (uint32_t)reply.values[0];
    return named.handle;
}

/* Defines one of the functions that NVTX calls. */
#define CALL(result, name, parameters, body) \
    static result name parameters            \
    {                                        \
        return body;                         \
    }

CALL(int, push_plain, (const char *name), push(plain_range(name)))
CALL(int, push_wide, (const wchar_t *name), push(wide_range(name)))
CALL(int, push_described, (const struct event_attributes *attributes), push(described_range(NULL, attributes)))
CALL(int, push_in_domain, (const void *domain, const struct event_attributes *attributes),
     push(described_range(domain, attributes)))
CALL(int, pop, (void), pop_in_domain(NULL))
CALL(uint64_t, start_plain, (const char *name), start(plain_range(name)))
CALL(uint64_t, start_wide, (const wchar_t *name), start(wide_range(name)))
CALL(uint64_t, start_described, (const struct event_attributes *attributes), start(described_range(NULL, attributes)))
CALL(uint64_t, start_in_domain, (const void *domain, const struct event_attributes *attributes),
     start(described_range(domain, attributes)))

static void end_in_domain(const void *domain, uint64_t id)
{
    (void)domain;
    end(id);
}

/* Returns a lasting copy of a name, the same for equal names. It serves as the handle of a domain or of a registered
 * string. */
static const char *intern(struct nvtx_range range)
{
    static LIST(char *) kept;
    char *copy = NULL;
    driver_lock();
    FOR_EACH_ITEM(name, &kept)
        copy = strcmp(*name, range.name) == 0 ? *name : copy;
    if (!copy) {
        copy = strdup(range.name);
        if (copy && !LIST_APPEND(&kept, copy)) {
            free(copy);
            copy = NULL;
        }
    }
    driver_unlock(STATUS_OK);
    return copy;
}

CALL(const char *, create_domain, (const char *name), intern(plain_range(name)))
CALL(const char *, create_wide_domain, (const wchar_t *name), intern(wide_range(name)))
CALL(const char *, register_plain, (const void *domain, const char *name), ((void)domain, create_domain(name)))
CALL(const char *, register_wide, (const void *domain, const wchar_t *name), ((void)domain, create_wide_domain(name)))

/* NvtxExportTableCallbacks */
struct callback_tables {
    size_t bytes;
    int (*get)(int module, void ****slots, unsigned *last);
};

/* NVTX calls this at its first use. It puts this file's functions in NVTX's tables, at NVTX's numbers for them. */
EXPORT int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id))
{
    enum { CALLBACK_TABLES = 1, CORE = 1, CORE_WITH_DOMAINS = 5 };
    static void *const calls[][14] = {
        [CORE] = {[4] = start_described, start_plain, start_wide, end, push_described, push_plain, push_wide, pop},
        [CORE_WITH_DOMAINS] = {[2] = start_in_domain,
                               end_in_domain,
                               push_in_domain,
                               pop_in_domain,
                               [10] = register_plain,
                               register_wide,
                               create_domain,
                               create_wide_domain},
    };
    const struct callback_tables *tables = get_export_table(CALLBACK_TABLES);
    for (int module = CORE; tables && module <= CORE_WITH_DOMAINS; module += CORE_WITH_DOMAINS - CORE) {
        void ***slots = NULL;
        unsigned count = 0;
        for (unsigned i = tables->get(module, &slots, &count) ? MIN(count, COUNT_OF(calls[0])) : 0; i-- > 0;)
            if (calls[module][i])
                *slots[i] = calls[module][i];
    }
    return tables != NULL;
}
