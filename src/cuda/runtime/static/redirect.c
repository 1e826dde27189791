#include "cuda/runtime/static/redirect.h"

#include "cuda/runtime/entry.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The x86-64 code that takes a function's place. It leaves the stack and the arguments alone; r11 carries none. */
struct __attribute__((packed)) stub {
    uint8_t store_copy[4]; /* movl $copy, %fs:copy_offset */
    int32_t copy_offset;
    uint32_t copy;
    uint8_t load_target[2]; /* movabs $target, %r11 */
    uint64_t target;
    uint8_t jump[3]; /* jmp *%r11 */
};

/* The code for a function that Heddle has never heard of. Its name becomes the argument of the stub's target. */
struct __attribute__((packed)) refusing_stub {
    uint8_t load_name[2]; /* movabs $name, %rdi */
    uint64_t name;
    struct stub stub;
};

/* The code for a function that is too short for a stub. The stub then lies in the dead body of a long one. */
struct __attribute__((packed)) near_jump {
    uint8_t opcode;
    int32_t distance;
};

/* Heddle's runtime for one major release, as one copy of NVIDIA's is to use it. */
struct replacement {
    const char *symbol_version;
    const struct runtime_link *link;
    int32_t copy_offset; /* from the thread pointer to the runtime's `calling_copy` */
    uint32_t copy;
    uint8_t *spare; /* dead code, with room for the stubs of short functions */
    size_t spare_bytes;
};

/* The versions of the symbols of Heddle's two runtimes. */
#define RELEASE_12 "libcudart.so.12"
#define RELEASE_13 "libcudart.so.13"

/* Gives the version that matches a static runtime, or null. Each release is told by its functions. */
static const char *find_symbol_version(const struct public_functions *functions)
{
    if (!public_functions_find(functions, "__cudaRegisterFatBinary") ||
        !public_functions_find(functions, "cudaInitDevice"))
        return NULL;
    return public_functions_find(functions, "cudaThreadExit") ? RELEASE_12 : RELEASE_13;
}

/* Gives null if Heddle's runtime has no such symbol, and leaves no trace of that for the program's dlerror. */
static void *find_in_runtime(const char *name, const char *symbol_version)
{
    void *found = dlvsym(RTLD_DEFAULT, name, symbol_version);
    if (!found)
        dlerror();
    return found;
}

static int by_address(const void *left, const void *right)
{
    const uint8_t *a = ((const struct public_function *)left)->code;
    const uint8_t *b = ((const struct public_function *)right)->code;
    return (a > b) - (a < b);
}

/* Whether a function is certainly the runtime's. A file may have functions of its own with such names, for instance in
 * place of one that its release has dropped. But a name that every release has, and that the file has only once, must
 * be the runtime's. */
static bool is_surely_of_runtime(const struct public_functions *functions, const struct public_function *function)
{
    FOR_EACH_ITEM(other, &functions->list)
        if (other != function && strcmp(other->name, function->name) == 0)
            return false;
    return find_in_runtime(function->name, RELEASE_12) && find_in_runtime(function->name, RELEASE_13);
}

/* Drops the file's own functions from the list. The runtime is one block of code. Functions before and after it are the
 * file's own, whatever they are called. */
static void keep_runtime_only(struct public_functions *functions)
{
    qsort(functions->list.items, functions->list.count, sizeof *functions->list.items, by_address);
    while (functions->list.count && !is_surely_of_runtime(functions, &functions->list.items[0]))
        LIST_REMOVE(&functions->list, functions->list.items);
    while (functions->list.count && !is_surely_of_runtime(functions, &functions->list.items[functions->list.count - 1]))
        functions->list.count--;
}

/* Finds dead code in which to put stubs and names. All of the longest function is spare, but for its own stub. */
static void find_spare_code(struct replacement *replacement, const struct public_functions *functions)
{
    FOR_EACH_ITEM(function, &functions->list) {
        if (function->bytes <= replacement->spare_bytes + sizeof(struct refusing_stub))
            continue;
        replacement->spare = function->code + sizeof(struct refusing_stub);
        replacement->spare_bytes = function->bytes - sizeof(struct refusing_stub);
    }
}

/* Puts code at the start of a function or, if that is too short, a jump to a copy in the spare code. A function with no
 * room even for a near jump does nothing but return, and stays. */
static void overwrite(struct replacement *replacement, const struct public_function *function, const void *code,
                      size_t bytes)
{
    if (function->bytes >= bytes) {
        memcpy(function->code, code, bytes);
        return;
    }
    if (function->bytes < sizeof(struct near_jump) || replacement->spare_bytes < bytes)
        return;
    const uint8_t *after_jump = function->code + sizeof(struct near_jump);
    struct near_jump jump = {.opcode = 0xe9, .distance = (int32_t)(replacement->spare - after_jump)};
    memcpy(function->code, &jump, sizeof jump);
    memcpy(replacement->spare, code, bytes);
    replacement->spare += bytes;
    replacement->spare_bytes -= bytes;
}

/* Makes the stub that notes which copy is calling, and jumps to `target`. */
static struct stub stub_to(const struct replacement *replacement, uintptr_t target)
{
    return (struct stub){.store_copy = {0x64, 0xc7, 0x04, 0x25},
                         .copy_offset = replacement->copy_offset,
                         .copy = replacement->copy,
                         .load_target = {0x49, 0xbb},
                         .target = target,
                         .jump = {0x41, 0xff, 0xe3}};
}

/* Copies a name into the spare code, where it lasts just as long as its file is loaded. */
static const char *keep_name(struct replacement *replacement, const char *name)
{
    enum { RESERVED_FOR_STUBS = 8 * sizeof(struct refusing_stub) };
    size_t bytes = strlen(name) + 1;
    if (replacement->spare_bytes < bytes + RESERVED_FOR_STUBS)
        return "a function of a newer runtime";
    replacement->spare_bytes -= bytes;
    return memcpy(replacement->spare + replacement->spare_bytes, name, bytes);
}

/* Sends a function to Heddle's of the same name, or else to the one that refuses it by name. */
static void redirect_function(struct replacement *replacement, const struct public_function *function)
{
    const void *target = find_in_runtime(function->name, replacement->symbol_version);
    if (target) {
        struct stub stub = stub_to(replacement, (uintptr_t)target);
        overwrite(replacement, function, &stub, sizeof stub);
        return;
    }
    struct refusing_stub stub = {.load_name = {0x48, 0xbf},
                                 .name = (uintptr_t)keep_name(replacement, function->name),
                                 .stub = stub_to(replacement, (uintptr_t)replacement->link->refuse)};
    overwrite(replacement, function, &stub, sizeof stub);
}

/* Makes the runtime's code writable, or read-only again. The pages stay executable throughout, since they may also hold
 * code that this calls, such as the program's malloc. */
static bool allow_writes(const struct public_functions *functions, bool is_allowed)
{
    const struct public_function *first = &functions->list.items[0];
    const struct public_function *last = &functions->list.items[functions->list.count - 1];
    uint8_t *start = first->code - (uintptr_t)first->code % (uintptr_t)getpagesize();
    size_t bytes = (size_t)(last->code + last->bytes - start);
    return mprotect(start, bytes, PROT_READ | PROT_EXEC | (is_allowed ? PROT_WRITE : 0)) == 0;
}

/* Whether a runtime's functions have been overwritten already. */
static bool is_redirected(const struct public_functions *functions)
{
    const struct public_function *function = public_functions_find(functions, "__cudaRegisterFatBinary");
    struct stub stub = stub_to(&(struct replacement){0}, 0);
    return memcmp(function->code, stub.store_copy, sizeof stub.store_copy) == 0;
}

void redirect_runtime(struct public_functions *functions, const char *file)
{
    if (!public_functions_find(functions, "__cudaRegisterFatBinary"))
        return;
    keep_runtime_only(functions);
    struct replacement replacement = {.symbol_version = find_symbol_version(functions)};
    if (!replacement.symbol_version || is_redirected(functions))
        return;
    replacement.link = find_in_runtime(RUNTIME_LINK_NAME, replacement.symbol_version);
    if (!replacement.link)
        return;
    if (!allow_writes(functions, true)) {
        complain("cannot replace the CUDA runtime in %s, since its code cannot be written: %s", file, strerror(errno));
        return;
    }
    replacement.copy = replacement.link->add_copy();
    replacement.copy_offset = (int32_t)((char *)replacement.link->calling_copy() - (char *)__builtin_thread_pointer());
    find_spare_code(&replacement, functions);
    FOR_EACH_ITEM(function, &functions->list)
        redirect_function(&replacement, function);
    allow_writes(functions, false);
}
