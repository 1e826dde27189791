/* Objects: what an access must stay within. In global memory they are allocations, blocks of the kernels' heap, the
 * modules' variables and registrations, which this module finds by address. */
#pragma once

#include "tools/check/common/process.h"

/* An allocation, a variable or an array. */
struct object {
    uint64_t start, bytes;
    struct text name; /* of a variable or a shared array */
    bool starts_uninitialised;
    bool may_adjoin_another; /* it is reserved or registered, so an array may go on into the next such object */
    bool is_host_visible;
    bool is_internal; /* a buffer of the simulator's own, such as for a child kernel's parameters */
};

/* Whether these bytes all lie within an object. */
static inline bool object_holds(const struct object *object, uint64_t address, uint64_t bytes)
{
    return bytes <= object->bytes && address - object->start <= object->bytes - bytes;
}

/* The distance to an object that there is none of. */
#define NO_OBJECT_NEAR UINT64_MAX

/* The object that holds an address, or else the one that lies nearest to it. */
struct nearest_object {
    struct object object;
    uint64_t distance; /* 0 if it holds the address; or NO_OBJECT_NEAR */
    bool is_freed;
};

/* Makes a process's index of its modules' variables, which fills as it is used. Null when out of memory. */
struct variable_index *variable_index_create(void);

/* Frees such an index, which may be null. */
void variable_index_destroy(struct variable_index *index);

/* Finds the object nearest to a global address, among those that are live or have been freed lately. */
struct nearest_object find_nearest_object(const struct checked_process *process, uint64_t address);

/* Finds the live object that holds a global address. False if there is none. */
bool find_object_at(const struct checked_process *process, uint64_t address, struct object *object);

/* Whether an address is in an allocation or a variable of the program's, and not in a buffer of the simulator's. */
bool is_programs_memory(const struct checked_process *process, uint64_t address);

/* Whether an address is in an allocation that has been freed lately. */
bool is_in_freed_memory(const struct checked_process *process, uint64_t address);
