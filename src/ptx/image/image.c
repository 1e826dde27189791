#include "ptx/image/image.h"

#include "protocol/fat_binary.h"

#include <lz4.h>
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

#define MAX_UNPACKED_BYTES GIB

enum { ENTRY_PTX = 1, ENTRY_CUBIN = 2, FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000 };

struct entry_header {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t padded_bytes;
    uint32_t packed_bytes, options_offset, ptx_version, architecture, name_offset, name_bytes;
    uint64_t flags, reserved, unpacked_bytes;
};

struct entry {
    struct entry_header header;
    struct text payload;
};

struct loader {
    struct module *module;
    const char *name;
    unsigned compute_capability;
    struct error *error;
    bool failed;
};

static bool starts_with_magic(struct text image)
{
    uint32_t magic = FAT_BINARY_MAGIC;
    return image.length >= sizeof magic && memcmp(image.start, &magic, sizeof magic) == 0;
}

bool image_next_fat_binary(struct text *rest, struct text *fat_binary)
{
    while (rest->length && rest->start[0] == '\0')
        *rest = text_after(*rest, 1);
    struct fat_binary_header header = {0};
    memcpy(&header, rest->start, MIN(sizeof header, rest->length));
    bool whole = header.magic == FAT_BINARY_MAGIC && header.header_bytes >= sizeof header &&
                 header.header_bytes <= rest->length && header.entries_bytes <= rest->length - header.header_bytes;
    if (!whole)
        return false;
    *fat_binary = (struct text){rest->start, header.header_bytes + header.entries_bytes};
    *rest = text_after(*rest, fat_binary->length);
    return true;
}

static bool refuse(struct loader *loader, const char *problem)
{
    loader->failed = true;
    return error_set(loader->error, "%s: malformed fat binary: %s", loader->name, problem);
}

static bool next_entry(struct loader *loader, struct text *rest, struct entry *entry)
{
    struct entry_header *header = &entry->header;
    if (rest->length == 0)
        return false;
    *header = (struct entry_header){0};
    memcpy(header, rest->start, MIN(sizeof *header, rest->length));
    if (header->header_bytes < sizeof *header || header->header_bytes > rest->length ||
        header->padded_bytes > rest->length - header->header_bytes)
        return refuse(loader, "an entry runs past its end");
    entry->payload = (struct text){rest->start + header->header_bytes, header->padded_bytes};
    *rest = text_after(*rest, header->header_bytes + header->padded_bytes);
    return true;
}

/* The caller frees the result's text, which is null on failure. */
static struct text unpack(struct loader *loader, const struct entry *entry)
{
    const struct entry_header *header = &entry->header;
    bool packed = header->flags & (FLAG_LZ4 | FLAG_ZSTD);
    size_t size = packed ? header->unpacked_bytes : entry->payload.length, written = size;
    char *data = size <= MAX_UNPACKED_BYTES && header->packed_bytes <= MIN(entry->payload.length, INT32_MAX)
                     ? malloc(size + 1)
                     : NULL;
    if (data && header->flags & FLAG_ZSTD)
        written = ZSTD_decompress(data, size, entry->payload.start, header->packed_bytes);
    else if (data && packed)
        written = (size_t)LZ4_decompress_safe(entry->payload.start, data, (int)header->packed_bytes, (int)size);
    else if (data)
        memcpy(data, entry->payload.start, size);
    if (data && written <= size)
        return (struct text){data, written};
    free(data);
    refuse(loader, "an entry is damaged, or unpacks to more than 1 GiB");
    return (struct text){0};
}

static void add_ptx(struct loader *loader, struct text ptx)
{
    char name[512];
    snprintf(name, sizeof name, loader->module->units.count ? "%s.%zu.ptx" : "%s.ptx", loader->name,
             loader->module->units.count);
    ptx.length = strnlen(ptx.start, ptx.length);
    loader->failed = !module_add_text(loader->module, name, ptx, loader->error);
}

/* A cubin built with -lineinfo holds its PTX, with NULs for line ends. Returns whether this one does. */
static bool add_cubin(struct loader *loader, struct text cubin)
{
    struct text section = elf_section(cubin, ".nv_debug_ptx_txt");
    char *lines = section.length ? malloc(section.length) : NULL;
    if (!lines)
        return false;
    for (size_t i = 0; i < section.length; i++)
        lines[i] = (char)(section.start[i] ? section.start[i] : '\n');
    add_ptx(loader, (struct text){lines, section.length});
    free(lines);
    return true;
}

static bool is_better_target(unsigned candidate, unsigned best, unsigned capability)
{
    return best > capability ? candidate < best : candidate > best && candidate <= capability;
}

static bool best_entry(struct loader *loader, struct text fat_binary, unsigned kind, struct entry *best)
{
    struct fat_binary_header header;
    memcpy(&header, fat_binary.start, sizeof header);
    struct text rest = text_after(fat_binary, header.header_bytes);
    bool found = false;
    for (struct entry entry; next_entry(loader, &rest, &entry);)
        if (entry.header.kind == kind &&
            (!found ||
             is_better_target(entry.header.architecture, best->header.architecture, loader->compute_capability))) {
            *best = entry;
            found = true;
        }
    return found && !loader->failed;
}

/* With -rdc=true, NVIDIA's device runtime is linked in beside the program's own code. */
static bool is_device_runtime(struct text ptx)
{
    static const char marker[] = "__cuda_syscall_cnp";
    return memmem(ptx.start, ptx.length, marker, sizeof marker - 1);
}

static void add_fat_binary(struct loader *loader, struct text fat_binary)
{
    struct entry entry;
    if (!best_entry(loader, fat_binary, ENTRY_PTX, &entry) && !best_entry(loader, fat_binary, ENTRY_CUBIN, &entry))
        return;
    struct text contents = unpack(loader, &entry);
    if (contents.start && entry.header.kind == ENTRY_CUBIN)
        add_cubin(loader, contents);
    else if (contents.start && !is_device_runtime(contents))
        add_ptx(loader, contents);
    free((char *)contents.start);
}

bool image_load(struct module *module, const char *name, struct text image, unsigned compute_capability,
                struct error *error)
{
    struct loader loader = {module, name, compute_capability, error};
    if (is_elf(image)) {
        add_cubin(&loader, image);
    } else if (starts_with_magic(image)) {
        for (struct text fat_binary; !loader.failed && image_next_fat_binary(&image, &fat_binary);)
            add_fat_binary(&loader, fat_binary);
        if (!loader.failed && image.length)
            return refuse(&loader, "its header is damaged, or it is cut short");
    } else {
        return module_add_text(module, name, image, error);
    }
    return !loader.failed;
}
