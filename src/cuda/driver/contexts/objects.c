#include "cuda/driver/contexts/objects.h"

#include "base/list.h"
#include "cuda/driver/contexts/context.h"
#include "cuda/driver/link/connection.h"

#include <pthread.h>
#include <string.h>

/* The handle of the table's first entry. It is far from 0, so that small integers are not handles. */
enum { FIRST_HANDLE = 0x48440000 };

struct entry {
    enum object_kind kind;
    uint32_t generation; /* of the connection when it was made */
    void *object;
    uint64_t context; /* the id of the one that was current when it was made */
};

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, drivers_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static LIST(struct entry) table;

void *object_create(void **handle, enum object_kind kind, const void *contents, size_t bytes)
{
    void *object = malloc(bytes);
    struct entry entry = {
        .kind = kind, .generation = connection_generation(), .object = object, .context = context_current_id()};
    if (object)
        memcpy(object, contents, bytes);
    pthread_mutex_lock(&table_lock);
    bool added = object && LIST_APPEND(&table, entry);
    *handle = added ? (void *)(FIRST_HANDLE + table.count - 1) : NULL;
    pthread_mutex_unlock(&table_lock);
    if (added)
        return object;
    free(object);
    return NULL;
}

/* Returns a handle's entry: an empty one if it names nothing, or something that went with an earlier connection. */
static struct entry entry_of(const void *handle)
{
    size_t index = (uintptr_t)handle - FIRST_HANDLE;
    pthread_mutex_lock(&table_lock);
    struct entry entry = index < table.count ? table.items[index] : (struct entry){.kind = OBJECT_NONE};
    pthread_mutex_unlock(&table_lock);
    bool is_stale = entry.kind >= OBJECT_MODULE && entry.generation != connection_generation();
    return is_stale ? (struct entry){.kind = OBJECT_NONE} : entry;
}

void *object_find(const void *handle, enum object_kind kind)
{
    struct entry entry = entry_of(handle);
    return entry.kind == kind ? entry.object : NULL;
}

uint64_t object_context(const void *handle)
{
    return entry_of(handle).context;
}

size_t objects_count(void)
{
    pthread_mutex_lock(&table_lock);
    size_t count = table.count;
    pthread_mutex_unlock(&table_lock);
    return count;
}

void objects_visit(uint64_t context, size_t first, void (*visit)(void *handle, enum object_kind kind))
{
    for (size_t index = first, count = objects_count(); index < count; index++) {
        void *handle = (void *)(FIRST_HANDLE + index);
        struct entry entry = entry_of(handle);
        if (entry.context == context)
            visit(handle, entry.kind);
    }
}

void object_destroy(const void *handle)
{
    pthread_mutex_lock(&table_lock);
    struct entry *entry = &table.items[(uintptr_t)handle - FIRST_HANDLE];
    free(entry->object);
    *entry = (struct entry){.kind = OBJECT_NONE};
    pthread_mutex_unlock(&table_lock);
}

void driver_lock(void)
{
    pthread_mutex_lock(&drivers_lock);
}

enum status driver_unlock(enum status status)
{
    pthread_mutex_unlock(&drivers_lock);
    return status;
}
