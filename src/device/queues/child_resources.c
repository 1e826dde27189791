/* What a grid has made through the device runtime. It is the grid's alone, and goes when the grid's family is over. */
#include "device/internal.h"

#include <search.h>
#include <stdlib.h>

static int compare(const void *left, const void *right)
{
    const struct belonging *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return (a->key > b->key) - (a->key < b->key);
}

struct belonging *belonging_find(const struct family *family, enum belonging_kind kind, uint64_t key)
{
    struct belonging **found = tfind(&(struct belonging){kind, key}, &family->belongings, compare);
    return found ? *found : NULL;
}

struct belonging *belonging_need(struct family *family, enum belonging_kind kind, uint64_t key)
{
    struct belonging *belonging = belonging_find(family, kind, key);
    if (belonging || !(belonging = malloc(sizeof *belonging)))
        return belonging;
    *belonging = (struct belonging){kind, key};
    if (tsearch(belonging, &family->belongings, compare))
        return belonging;
    free(belonging);
    return NULL;
}

void belonging_release(struct context *context, struct family *family, struct belonging *belonging)
{
    struct range *buffer = belonging->kind == OWN_BUFFER ? memory_find(&context->memory, belonging->key) : NULL;
    if (buffer)
        memory_free(&context->memory, buffer);
    if (belonging->kind == OWN_EVENT)
        event_destroy(context, (uint32_t)belonging->key);
    if (belonging->stream)
        stream_destroy(context, belonging->stream);
    tdelete(belonging, &family->belongings, compare);
    free(belonging);
}

void belongings_release(struct context *context, struct family *family)
{
    /* A tree's root points first to its key. */
    while (family->belongings)
        belonging_release(context, family, *(struct belonging **)family->belongings);
}
