/* What modules are made from. CUDA gives an image's start but not its size, which each kind tells in its own way.
 *
 * Linking only gathers its inputs and has the device try them, since that links PTX by name when it loads them. The
 * result is a header of Heddle's own, and then a series of fat binaries, each after the settings of the JIT. */
#include "base/host/file.h"
#include "cuda/driver/modules/jit.h"
#include "protocol/fat_binary.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>

#define LINKED_MAGIC UINT32_C(0x4b4e4c48)

enum { WRAPPER_LINKED = 2 };
enum input_kind { INPUT_CUBIN, INPUT_PTX, INPUT_FAT_BINARY, INPUT_OBJECT, INPUT_LIBRARY };

struct fat_binary_wrapper {
    int magic, version;
    const struct fat_binary_header *fat_binary;
    const struct fat_binary_header *const *objects; /* of a linked image; null-terminated */
};

static enum status append(struct image *image, const void *bytes, size_t size)
{
    char *larger = realloc(image->bytes, image->size + size + 1);
    if (!larger)
        return STATUS_OUT_OF_MEMORY;
    memcpy(larger + image->size, bytes, size);
    *image = (struct image){larger, image->size + size};
    return STATUS_OK;
}

static enum status append_fat_binary(struct image *image, const void *start, const char *name)
{
    struct fat_binary_header header;
    memcpy(&header, start, sizeof header);
    size_t size = header.magic == FAT_BINARY_MAGIC ? header.header_bytes + header.entries_bytes : sizeof header;
    Dl_info file;
    if (dladdr(start, &file) && !dladdr((const char *)start + size - 1, &file)) {
        complain("%s: malformed fat binary: it is longer than the file that holds it", name);
        return STATUS_INVALID_IMAGE;
    }
    return append(image, start, size);
}

/* A cubin ends with one of its tables or sections. */
static size_t cubin_size(const char *start)
{
    Elf64_Ehdr header;
    Elf64_Shdr section;
    memcpy(&header, start, sizeof header);
    size_t size = MAX(header.e_shoff + (size_t)header.e_shnum * header.e_shentsize,
                      header.e_phoff + (size_t)header.e_phnum * header.e_phentsize);
    for (size_t i = 0; i < header.e_shnum; i++) {
        memcpy(&section, start + header.e_shoff + i * header.e_shentsize, sizeof section);
        if (section.sh_type == SHT_PROGBITS || section.sh_type == SHT_STRTAB)
            size = MAX(size, section.sh_offset + section.sh_size);
    }
    return size;
}

static uint32_t magic_of(const void *start)
{
    uint32_t magic = 0;
    memcpy(&magic, start, strnlen(start, sizeof magic));
    return magic;
}

bool image_is_fat_binary(const void *start)
{
    return magic_of(start) == FAT_BINARY_MAGIC || magic_of(start) == FAT_BINARY_WRAPPER_MAGIC;
}

bool image_is_text(struct image image)
{
    if (image.size < sizeof(uint32_t))
        return true;
    return !image_is_fat_binary(image.bytes) && magic_of(image.bytes) != JIT_SETTINGS_MAGIC &&
           memcmp(image.bytes, ELFMAG, SELFMAG) != 0;
}

enum status image_copy(const void *start, const char *name, struct image *image)
{
    const struct fat_binary_wrapper *wrapper = start;
    const struct fat_binary_header *header = start;
    enum status status = STATUS_OK;
    *image = (struct image){0};
    if (magic_of(start) == FAT_BINARY_WRAPPER_MAGIC && wrapper->version == WRAPPER_LINKED) {
        for (size_t i = 0; wrapper->objects[i] && status == STATUS_OK; i++)
            status = append_fat_binary(image, wrapper->objects[i], name);
        return status;
    }
    switch (magic_of(start)) {
    case FAT_BINARY_WRAPPER_MAGIC: return append_fat_binary(image, wrapper->fat_binary, name);
    case FAT_BINARY_MAGIC: return append_fat_binary(image, start, name);
    case LINKED_MAGIC: return append(image, header + 1, header->entries_bytes);
    default: return append(image, start, strncmp(start, ELFMAG, SELFMAG) == 0 ? cubin_size(start) : strlen(start));
    }
}

enum status image_read(const char *path, struct image *image)
{
    struct error error;
    *image = (struct image){0};
    if (!path || !file_read(path, &image->bytes, &image->size, &error))
        return path ? STATUS_FILE_NOT_FOUND : STATUS_INVALID_VALUE;
    if (image->size >= sizeof(struct fat_binary_header) && magic_of(image->bytes) == LINKED_MAGIC)
        memmove(image->bytes, image->bytes + sizeof(struct fat_binary_header),
                image->size -= sizeof(struct fat_binary_header));
    return STATUS_OK;
}

/* Linking */

struct linker {
    struct jit jit;
    struct image linked; /* its header, and the inputs so far */
};

static enum status create_linker(void **handle, unsigned count, const int *options, void **values)
{
    struct linker wanted = {0};
    enum status status = require(handle) ?: jit_take_options(&wanted.jit, count, options, values);
    if (status != STATUS_OK)
        return status;
    struct linker *linker = object_create(handle, OBJECT_LINKER, &wanted, sizeof wanted);
    struct fat_binary_header header = {LINKED_MAGIC, 1, sizeof header};
    return linker ? append(&linker->linked, &header, sizeof header) : STATUS_OUT_OF_MEMORY;
}

/* Has the device read what has been gathered from `start` on, and keep nothing of it. */
static enum status try_inputs(const struct jit *jit, struct image linked, size_t start, uint32_t flags,
                              const char *name)
{
    struct image inputs = {linked.bytes + start, linked.size - start};
    struct jit only_log = {.log = jit->log};
    struct command command = {.memory.flags = flags | LOAD_IS_TRIAL};
    return jit_send(&only_log, command, name, inputs, &(struct reply){0});
}

struct link_input {
    enum input_kind kind;
    const void *bytes;
    size_t size;
    const char *name; /* or null */
};

static enum status append_input(struct image *linked, const struct jit *jit, struct link_input input)
{
    struct jit_settings settings = jit_settings_for(jit, input.kind == INPUT_FAT_BINARY);
    enum status status = append(linked, &settings, sizeof settings);
    if (status != STATUS_OK || input.kind == INPUT_FAT_BINARY)
        return status ?: append(linked, input.bytes, input.size);
    struct fat_binary_entry entry = {input.kind == INPUT_PTX ? FAT_BINARY_PTX : FAT_BINARY_CUBIN,
                                     .header_bytes = sizeof entry, input.size};
    struct fat_binary_header header = {FAT_BINARY_MAGIC, 1, sizeof header, sizeof entry + input.size};
    status = append(linked, &header, sizeof header) ?: append(linked, &entry, sizeof entry);
    return status ?: append(linked, input.bytes, input.size);
}

/* The status with which a card takes an input, from that of its trial. */
static enum status input_status(struct link_input input, enum status tried)
{
    bool is_elf = input.size >= SELFMAG && memcmp(input.bytes, ELFMAG, SELFMAG) == 0;
    /* Code with no PTX may be the device runtime, or never be called. The whole link shows whether it is missed. */
    if (tried == STATUS_NO_IMAGE)
        return input.kind == INPUT_CUBIN && !is_elf ? STATUS_INVALID_IMAGE : STATUS_OK;
    return tried == STATUS_INVALID_IMAGE && input.kind == INPUT_PTX ? STATUS_INVALID_PTX : tried;
}

/* An input that is refused leaves the linker as it was. */
static enum status add_input(const void *handle, struct link_input input, unsigned count, const int *options,
                             void **values)
{
    struct linker *linker = object_find(handle, OBJECT_LINKER);
    if (!linker)
        return STATUS_INVALID_HANDLE;
    struct jit jit = linker->jit;
    enum status status = require(input.bytes && input.size) ?: jit_take_options(&jit, count, options, values);
    if (status != STATUS_OK)
        return status;
    /* Heddle has its own device runtime. */
    if (input.kind == INPUT_LIBRARY && input.name && strstr(basename(input.name), "cudadevrt"))
        return STATUS_OK;
    if (input.kind > INPUT_FAT_BINARY)
        return unsupported("linking an object file, a library or NVVM code");
    size_t start = linker->linked.size;
    uint32_t flags = LOAD_IS_PARTIAL | (input.kind == INPUT_PTX ? LOAD_CHECKS : 0);
    status = append_input(&linker->linked, &jit, input);
    status = status ?: input_status(input, try_inputs(&jit, linker->linked, start, flags, input.name ?: "input"));
    if (status != STATUS_OK)
        linker->linked.size = start;
    return status;
}

static enum status add_file(const void *handle, enum input_kind kind, const char *path, unsigned count,
                            const int *options, void **values)
{
    struct image file;
    enum status status = image_read(path, &file);
    status =
        status ?: add_input(handle, (struct link_input){kind, file.bytes, file.size, path}, count, options, values);
    free(file.bytes);
    return status;
}

static enum status complete(const void *handle, void **bytes, size_t *size)
{
    const struct linker *linker = object_find(handle, OBJECT_LINKER);
    if (!linker)
        return STATUS_INVALID_HANDLE;
    struct image linked = linker->linked;
    ((struct fat_binary_header *)linked.bytes)->entries_bytes = linked.size - sizeof(struct fat_binary_header);
    enum status status = try_inputs(&linker->jit, linked, sizeof(struct fat_binary_header), LOAD_CHECKS, "link");
    return status ?: OFFER(size, linked.size) ?: GIVE(bytes, linked.bytes);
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
      add_input(linker, (struct link_input){kind, bytes, size, name}, count, options, values))
ENTRY(cuLinkAddFile,
      (void *linker, enum input_kind kind, const char *path, unsigned count, const int *options, void **values),
      add_file(linker, kind, path, count, options, values))
ENTRY(cuLinkComplete, (void *linker, void **bytes, size_t *size), complete(linker, bytes, size))
ENTRY(cuLinkDestroy, (void *linker), destroy_linker(linker))

ALIAS(cuLinkCreate_v2, cuLinkCreate)
ALIAS(cuLinkAddData_v2, cuLinkAddData)
ALIAS(cuLinkAddFile_v2, cuLinkAddFile)
