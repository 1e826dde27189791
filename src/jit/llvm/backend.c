/* From a chunk's IR to code in this process. A function is named by a digest of its IR and of the compiler, so that an
 * equal one is found again: in the process, or else in the cache. */
#include "jit/backend.h"

#include "jit/llvm/builder.h"
#include "jit/llvm/cache.h"

#include <inttypes.h>
#include <limits.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* The plan has done what costlier passes would. */
#define PASSES "early-cse,adce"

struct backend {
    LLVMOrcLLJITRef linker;
    LLVMTargetMachineRef machines[SIMD_LEVELS];
    char cache_folder[PATH_MAX];
};

/* A process that exits destroys LLVM's own globals, so it must first wait for any thread that is using them. */
static pthread_mutex_t llvm_lock = PTHREAD_MUTEX_INITIALIZER;
static bool process_is_exiting;

static void wait_for_llvm(void)
{
    pthread_mutex_lock(&llvm_lock);
    process_is_exiting = true;
    pthread_mutex_unlock(&llvm_lock);
}

static void initialise_llvm(void)
{
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    atexit(wait_for_llvm);
}

static bool succeeded(LLVMErrorRef failure, struct error *error)
{
    if (!failure)
        return true;
    char *message = LLVMGetErrorMessage(failure);
    error_write(error, "LLVM: %s", message);
    LLVMDisposeErrorMessage(message);
    return false;
}

/* For the calls that return true on failure. */
static bool succeeded_saying(LLVMBool failed, char **message, struct error *error)
{
    if (failed)
        error_write(error, "LLVM: %s", *message);
    LLVMDisposeMessage(*message);
    *message = NULL;
    return !failed;
}

static const char *processor_for(enum simd_level simd)
{
    static const char *const names[SIMD_LEVELS] = {
        [SIMD_PORTABLE] = "generic", [SIMD_AVX2] = "x86-64-v3", [SIMD_AVX512] = "x86-64-v4"};
    return names[simd];
}

static LLVMTargetMachineRef machine_for(struct backend *backend, enum simd_level simd, struct error *error)
{
    const char *triple = LLVMOrcLLJITGetTripleString(backend->linker);
    LLVMTargetRef target = NULL;
    char *message = NULL;
    if (!backend->machines[simd] &&
        succeeded_saying(LLVMGetTargetFromTriple(triple, &target, &message), &message, error))
        backend->machines[simd] = LLVMCreateTargetMachine(target, triple, processor_for(simd), "", LLVMCodeGenLevelLess,
                                                          LLVMRelocPIC, LLVMCodeModelSmall);
    return backend->machines[simd];
}

static void add_attribute(struct emitter *e, const char *name, const char *value)
{
    LLVMAddAttributeAtIndex(
        e->function, LLVMAttributeFunctionIndex,
        value ? LLVMCreateStringAttribute(e->llvm, name, (unsigned)strlen(name), value, (unsigned)strlen(value))
              : LLVMCreateEnumAttribute(e->llvm, LLVMGetEnumAttributeKindForName(name, strlen(name)), 0));
}

static bool try_emit(struct emitter *e, struct error *error)
{
    struct escape escape = {.error = error};
    if (setjmp(escape.target))
        return false;
    e->scratch.escape = e->plan->arena.escape = &escape;
    e->i8 = llvm_integer_type(e, 8);
    e->i32 = llvm_integer_type(e, 32);
    e->i64 = llvm_integer_type(e, 64);
    e->pointer = LLVMPointerTypeInContext(e->llvm, 0);
    LLVMTypeRef parameters[] = {e->pointer, e->i32, e->pointer, e->pointer}; /* of compiled_code */
    e->function =
        LLVMAddFunction(e->module, "chunk", LLVMFunctionType(e->i32, parameters, COUNT_OF(parameters), false));
    add_attribute(e, "nounwind", NULL);
    add_attribute(e, "target-cpu", processor_for(e->plan->kernel->simd));
    add_attribute(e, "prefer-vector-width", "512");
    emit_chunk(e);
    e->scratch.escape = e->plan->arena.escape = NULL;
    return true;
}

enum { SYMBOL_BYTES = 48 };

/* Names the function after its digest. */
static void name_function(struct emitter *e, char name[SYMBOL_BYTES])
{
    /* Bitcode names the LLVM that wrote it, and is a whole number of words. */
    LLVMSetSourceFileName(e->module, PASSES, strlen(PASSES));
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(e->module);
    const uint32_t *words = (const uint32_t *)LLVMGetBufferStart(bitcode);
    uint64_t digest[2] = {0, 1};
    for (size_t i = 0; i < LLVMGetBufferSize(bitcode) / sizeof *words; i++) {
        digest[0] = scramble(digest[0] + words[i]);
        digest[1] = scramble(digest[1] ^ digest[0]);
    }
    LLVMDisposeMemoryBuffer(bitcode);
    snprintf(name, SYMBOL_BYTES, "chunk_%016" PRIx64 "%016" PRIx64, digest[0], digest[1]);
    LLVMSetValueName2(e->function, name, strlen(name));
}

static LLVMMemoryBufferRef generate_object(struct backend *backend, struct emitter *e, struct error *error)
{
    LLVMTargetMachineRef machine = machine_for(backend, e->plan->kernel->simd, error);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMMemoryBufferRef object = NULL;
    char *message = NULL;
    bool is_made = machine;
    if (is_made)
        is_made = succeeded_saying(LLVMVerifyModule(e->module, LLVMReturnStatusAction, &message), &message, error);
    if (is_made)
        is_made = succeeded(LLVMRunPasses(e->module, PASSES, machine, options), error);
    if (is_made) {
        LLVMBool failed = LLVMTargetMachineEmitToMemoryBuffer(machine, e->module, LLVMObjectFile, &message, &object);
        is_made = succeeded_saying(failed, &message, error);
    }
    LLVMDisposePassBuilderOptions(options);
    return is_made ? object : NULL;
}

static LLVMMemoryBufferRef obtain_object(struct backend *backend, struct emitter *e, const char *name,
                                         struct error *error)
{
    size_t bytes = 0;
    char *kept = cache_find(backend->cache_folder, name, &bytes);
    LLVMMemoryBufferRef object =
        kept ? LLVMCreateMemoryBufferWithMemoryRangeCopy(kept, bytes, name) : generate_object(backend, e, error);
    if (object && !kept)
        cache_keep(backend->cache_folder, name, LLVMGetBufferStart(object), LLVMGetBufferSize(object));
    free(kept);
    return object;
}

static compiled_code *find_code(struct backend *backend, const char *name, struct error *error)
{
    LLVMOrcExecutorAddress address = 0;
    return succeeded(LLVMOrcLLJITLookup(backend->linker, &address, name), error) ? (compiled_code *)address : NULL;
}

static compiled_code *link_function(struct backend *backend, struct emitter *e, struct error *error)
{
    char name[SYMBOL_BYTES];
    LLVMSetTarget(e->module, LLVMOrcLLJITGetTripleString(backend->linker));
    LLVMSetDataLayout(e->module, LLVMOrcLLJITGetDataLayoutStr(backend->linker));
    name_function(e, name);
    compiled_code *code = find_code(backend, name, error);
    if (code)
        return code;
    LLVMMemoryBufferRef object = obtain_object(backend, e, name, error);
    LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(backend->linker);
    if (!object || !succeeded(LLVMOrcLLJITAddObjectFile(backend->linker, library, object), error))
        return NULL;
    return find_code(backend, name, error);
}

static compiled_code *compile_chunk(struct backend *backend, struct plan *plan, struct chunk *chunk,
                                    struct error *error)
{
    struct emitter e = {.plan = plan, .chunk = chunk, .llvm = LLVMContextCreate()};
    e.module = LLVMModuleCreateWithNameInContext("", e.llvm);
    e.builder = LLVMCreateBuilderInContext(e.llvm);
    compiled_code *code = try_emit(&e, error) ? link_function(backend, &e, error) : NULL;
    arena_free(&e.scratch);
    LLVMDisposeBuilder(e.builder);
    LLVMDisposeModule(e.module);
    LLVMContextDispose(e.llvm);
    return code;
}

static compiled_code *compile(struct backend *backend, struct plan *plan, struct chunk *chunk, struct error *error)
{
    pthread_mutex_lock(&llvm_lock);
    error_write(error, "the process is exiting");
    compiled_code *code = process_is_exiting ? NULL : compile_chunk(backend, plan, chunk, error);
    pthread_mutex_unlock(&llvm_lock);
    return code;
}

static struct backend *open_backend(const char *cache_folder, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise_llvm);
    struct backend *backend = calloc(1, sizeof *backend);
    error_write(error, "out of memory");
    pthread_mutex_lock(&llvm_lock);
    bool is_open = backend && !process_is_exiting && succeeded(LLVMOrcCreateLLJIT(&backend->linker, NULL), error);
    pthread_mutex_unlock(&llvm_lock);
    if (is_open) {
        snprintf(backend->cache_folder, sizeof backend->cache_folder, "%s", cache_folder);
        return backend;
    }
    free(backend);
    return NULL;
}

static void close_backend(struct backend *backend)
{
    pthread_mutex_lock(&llvm_lock);
    if (!process_is_exiting) {
        LLVMConsumeError(LLVMOrcDisposeLLJIT(backend->linker));
        for (enum simd_level simd = 0; simd < SIMD_LEVELS; simd++)
            LLVMDisposeTargetMachine(backend->machines[simd]);
    }
    pthread_mutex_unlock(&llvm_lock);
    free(backend);
}

__attribute__((visibility("default")))
const struct backend_calls heddle_jit_backend = {.open = open_backend, .compile = compile, .close = close_backend};
