/* Finds the entries of fat binaries, and unpacks them. */
#include "ptx/image/cubin.h"
#include "ptx/image/loader.h"

#include <lz4.h>
#include <stdlib.h>
#include <zstd.h>

/* The most that each format can make of a byte. */
enum { LZ4_MAX_RATIO = 255, ZSTD_MAX_RATIO = 32768 };

enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000 };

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

bool loader_refuse(struct loader *loader, const char *problem)
{
    loader->failed = true;
    return error_set(loader->error, "%s: malformed fat binary: %s", loader->name, problem);
}

/* An entry's header points to the place and the length of its options, which lie in the header too. */
static struct text options_in(struct text header, uint32_t options_offset)
{
    struct {
        uint32_t offset, bytes;
    } place = {0};
    if (options_offset && options_offset <= header.length - sizeof place)
        memcpy(&place, header.start + options_offset, sizeof place);
    if (place.offset > header.length || place.bytes > header.length - place.offset)
        return (struct text){header.start, 0};
    return (struct text){header.start + place.offset, place.bytes};
}

/* Takes the next entry off a fat binary's. False at their end, and if it is malformed, which fails the image. */
static bool next_entry(struct loader *loader, struct text *rest, struct entry *entry)
{
    struct fat_binary_entry *header = &entry->header;
    if (rest->length == 0)
        return false;
    *header = (struct fat_binary_entry){0};
    memcpy(header, rest->start, MIN(sizeof *header, rest->length));
    if (header->header_bytes < sizeof *header || header->header_bytes > rest->length ||
        header->padded_bytes > rest->length - header->header_bytes)
        return loader_refuse(loader, "an entry runs past its end");
    entry->payload = (struct text){rest->start + header->header_bytes, header->padded_bytes};
    entry->options = options_in((struct text){rest->start, header->header_bytes}, header->options_offset);
    *rest = text_after(*rest, header->header_bytes + header->padded_bytes);
    return true;
}

void *loader_allocate(struct loader *loader, uint64_t bytes)
{
    bool is_affordable = bytes <= MIN(loader->budget_bytes, INT32_MAX);
    void *data = is_affordable ? malloc(bytes + 1) : NULL;
    if (!data) {
        const char *problem = is_affordable ? "out of memory" : "it unpacks to more than 1 GiB";
        error_write(loader->error, "%s: %s", loader->name, problem);
        loader->failed = true;
        return NULL;
    }
    loader->budget_bytes -= bytes;
    return data;
}

/* Whether the size that an entry's header claims is possible. It is asked before any memory is taken. */
static bool can_unpack_to_its_size(const struct entry *entry)
{
    const struct fat_binary_entry *header = &entry->header;
    uint64_t packed_bytes = header->packed_bytes;
    if (packed_bytes > MIN(entry->payload.length, INT32_MAX))
        return false;
    if (!(header->flags & FLAG_ZSTD))
        return header->unpacked_bytes <= packed_bytes * LZ4_MAX_RATIO;
    uint64_t frame_bytes = ZSTD_getFrameContentSize(entry->payload.start, packed_bytes);
    return header->unpacked_bytes <= packed_bytes * ZSTD_MAX_RATIO &&
           (frame_bytes == ZSTD_CONTENTSIZE_UNKNOWN || frame_bytes == header->unpacked_bytes);
}

/* Decompresses an entry. The caller frees the result's text, which is null on failure. */
static struct text unpack(struct loader *loader, const struct entry *entry)
{
    const struct fat_binary_entry *header = &entry->header;
    size_t size = header->unpacked_bytes;
    char *data = can_unpack_to_its_size(entry) ? loader_allocate(loader, size) : NULL;
    if (data) {
        size_t written =
            header->flags & FLAG_ZSTD
                ? ZSTD_decompress(data, size, entry->payload.start, header->packed_bytes)
                : (size_t)LZ4_decompress_safe(entry->payload.start, data, (int)header->packed_bytes, (int)size);
        if (written <= size)
            return (struct text){data, written};
    }
    free(data);
    if (!loader->failed)
        loader_refuse(loader, "an entry is damaged");
    return (struct text){0};
}

static bool is_packed(const struct entry *entry)
{
    return entry->header.flags & (FLAG_LZ4 | FLAG_ZSTD);
}

struct text entry_open(struct loader *loader, const struct entry *entry)
{
    return is_packed(entry) ? unpack(loader, entry) : entry->payload;
}

void entry_close(const struct entry *entry, struct text contents)
{
    if (is_packed(entry))
        free((char *)contents.start);
}

size_t list_entries(struct loader *loader, struct text fat_binary, struct entry *list)
{
    struct fat_binary_header header;
    memcpy(&header, fat_binary.start, sizeof header);
    struct text rest = text_after(fat_binary, header.header_bytes);
    size_t count = 0;
    for (struct entry entry; next_entry(loader, &rest, &entry);) {
        if (entry.header.kind != FAT_BINARY_PTX && entry.header.kind != FAT_BINARY_CUBIN)
            continue;
        /* Heddle's linker wraps its inputs without reading them. */
        if (!entry.header.architecture)
            entry.header.architecture = cubin_target(entry.payload);
        if (list)
            list[count] = entry;
        count++;
    }
    return count;
}
