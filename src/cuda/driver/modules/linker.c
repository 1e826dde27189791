/* The cuLink calls. The device links PTX by name when it loads it, so this linker only gathers its inputs and has the
 * device check them. Its output is a header with LINKED_MAGIC, and then a series of fat binaries, each after the JIT's
 * settings for it. */
#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/modules/images.h"
#include "cuda/driver/modules/jit.h"
#include "protocol/fat_binary.h"

#include <elf.h>
#include <string.h>

/* CUjitInputType */
enum input_kind { INPUT_CUBIN, INPUT_PTX, INPUT_FAT_BINARY, INPUT_OBJECT, INPUT_LIBRARY };

struct linker {
    struct jit jit;
    struct image linked; /* its header, and the inputs so far */
};

static enum status create_linker(void **handle, unsigned count, const int *options, void **values)
{
    struct linker wanted = {0};
    RETURN_IF_ERROR(require(handle));
    RETURN_IF_ERROR(jit_take_options(&wanted.jit, count, options, values));
    struct linker *linker = object_create(handle, OBJECT_LINKER, &wanted, sizeof wanted);
    struct fat_binary_header header = {.magic = LINKED_MAGIC, .version = 1, .header_bytes = sizeof header};
    return linker ? image_append(&linker->linked, &header, sizeof header) : STATUS_OUT_OF_MEMORY;
}

/* Has the device check the inputs from the offset `start` on, without keeping them loaded. */
static enum status try_inputs(const struct jit *jit, struct image linked, size_t start, uint32_t flags,
                              const char *name)
{
    struct image inputs = {.bytes = linked.bytes + start, .size = linked.size - start};
    struct jit only_log = {.log = jit->log};
    struct command command = {.memory.flags = flags | LOAD_IS_TRIAL};
    return jit_send(&only_log, command, name, inputs, &(struct reply){0});
}

/* What cuLinkAddData or cuLinkAddFile gives the linker. */
struct link_input {
    enum input_kind kind;
    const void *bytes;
    size_t size;
    const char *name; /* or null */
};

/* Adds an input after its JIT settings, wrapped in a fat binary unless it is one. */
static enum status append_input(struct image *linked, const struct jit *jit, struct link_input input)
{
    struct jit_settings settings = jit_settings_for(jit, input.kind == INPUT_FAT_BINARY);
    RETURN_IF_ERROR(image_append(linked, &settings, sizeof settings));
    if (input.kind == INPUT_FAT_BINARY)
        return image_append(linked, input.bytes, input.size);
    struct fat_binary_entry entry = {.kind = input.kind == INPUT_PTX ? FAT_BINARY_PTX : FAT_BINARY_CUBIN,
                                     .header_bytes = sizeof entry,
                                     .padded_bytes = input.size};
    struct fat_binary_header header = {.magic = FAT_BINARY_MAGIC,
                                       .version = 1,
                                       .header_bytes = sizeof header,
                                       .entries_bytes = sizeof entry + input.size};
    RETURN_IF_ERROR(image_append(linked, &header, sizeof header));
    RETURN_IF_ERROR(image_append(linked, &entry, sizeof entry));
    return image_append(linked, input.bytes, input.size);
}

/* The status that a real GPU's driver gives for an input, given the status of its check by the device. */
static enum status input_status(struct link_input input, enum status tried)
{
    bool is_elf = input.size >= SELFMAG && memcmp(input.bytes, ELFMAG, SELFMAG) == 0;
    /* Code with no PTX may be the device runtime, or never be called. The whole link shows whether it is missed. */
    if (tried == STATUS_NO_IMAGE)
        return input.kind == INPUT_CUBIN && !is_elf ? STATUS_INVALID_IMAGE : STATUS_OK;
    return tried == STATUS_INVALID_IMAGE && input.kind == INPUT_PTX ? STATUS_INVALID_PTX : tried;
}

/* Adds an input to a linker, and checks it. An input that is refused leaves the linker as it was. */
static enum status add_input(const void *handle, struct link_input input, unsigned count, const int *options,
                             void **values)
{
    struct linker *linker = object_find(handle, OBJECT_LINKER);
    if (!linker)
        return STATUS_INVALID_HANDLE;
    struct jit jit = linker->jit;
    RETURN_IF_ERROR(require(input.bytes && input.size));
    RETURN_IF_ERROR(jit_take_options(&jit, count, options, values));
    /* Heddle has its own device runtime. */
    if (input.kind == INPUT_LIBRARY && input.name && strstr(basename(input.name), "cudadevrt"))
        return STATUS_OK;
    if (input.kind > INPUT_FAT_BINARY)
        return unsupported("linking an object file, a library or NVVM code");
    size_t start = linker->linked.size;
    uint32_t flags = LOAD_IS_PARTIAL | (input.kind == INPUT_PTX ? LOAD_CHECKS : 0);
    enum status status = append_input(&linker->linked, &jit, input);
    if (status == STATUS_OK)
        status = input_status(input, try_inputs(&jit, linker->linked, start, flags, input.name ?: "input"));
    if (status != STATUS_OK)
        linker->linked.size = start;
    return status;
}

static enum status add_file(const void *handle, enum input_kind kind, const char *path, unsigned count,
                            const int *options, void **values)
{
    struct image file;
    enum status status = image_read(path, &file);
    if (status == STATUS_OK)
        status =
            add_input(handle, (struct link_input){.kind = kind, .bytes = file.bytes, .size = file.size, .name = path},
                      count, options, values);
    free(file.bytes);
    return status;
}

/* Checks all the inputs together, and gives the program the linked image, which the linker still owns. */
static enum status complete(const void *handle, void **bytes, size_t *size)
{
    const struct linker *linker = object_find(handle, OBJECT_LINKER);
    if (!linker)
        return STATUS_INVALID_HANDLE;
    struct image linked = linker->linked;
    ((struct fat_binary_header *)linked.bytes)->entries_bytes = linked.size - sizeof(struct fat_binary_header);
    RETURN_IF_ERROR(try_inputs(&linker->jit, linked, sizeof(struct fat_binary_header), LOAD_CHECKS, "link"));
    if (size)
        *size = linked.size;
    return SET_OUTPUT(bytes, linked.bytes);
}

static enum status destroy_linker(const void *handle)
{
    const struct linker *linker = object_find(handle, OBJECT_LINKER);
    if (!linker)
        return STATUS_INVALID_HANDLE;
    free(linker->linked.bytes);
    object_destroy(handle);
    return STATUS_OK;
}

ENTRY(cuLinkCreate, (unsigned count, const int *options, void **values, void **linker),
      create_linker(linker, count, options, values))
ENTRY(cuLinkAddData,
      (void *linker, enum input_kind kind, const void *bytes, size_t size, const char *name, unsigned count,
       const int *options, void **values),
      add_input(linker, (struct link_input){.kind = kind, .bytes = bytes, .size = size, .name = name}, count, options,
                values))
ENTRY(cuLinkAddFile,
      (void *linker, enum input_kind kind, const char *path, unsigned count, const int *options, void **values),
      add_file(linker, kind, path, count, options, values))
ENTRY(cuLinkComplete, (void *linker, void **bytes, size_t *size), complete(linker, bytes, size))
ENTRY(cuLinkDestroy, (void *linker), destroy_linker(linker))

ALIAS(cuLinkCreate_v2, cuLinkCreate)
ALIAS(cuLinkAddData_v2, cuLinkAddData)
ALIAS(cuLinkAddFile_v2, cuLinkAddFile)
