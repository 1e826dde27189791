#include "jit/llvm/cache.h"

#include "base/host/file.h"
#include "base/list.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define LARGEST_ENTRY (64 * MIB)
#define LARGEST_CACHE (256 * MIB)
#define SUFFIX ".o.zst"

/* Counting the entries takes a while, so only names that end in this digit have it done. */
#define TRIMMING_DIGIT '0'

static bool entry_path(char path[PATH_MAX], const char *folder, const char *name)
{
    return folder[0] && snprintf(path, PATH_MAX, "%s/%s" SUFFIX, folder, name) < PATH_MAX;
}

/* An entry is one frame of zstd, with its checksum, which holds the object and then the name. */
static char *unpack(const char *frame, size_t frame_bytes, const char *name, size_t *bytes)
{
    uint64_t size = ZSTD_getFrameContentSize(frame, frame_bytes);
    char *object = size > strlen(name) && size <= LARGEST_ENTRY ? malloc(size) : NULL;
    *bytes = size - strlen(name);
    if (object && ZSTD_decompress(object, size, frame, frame_bytes) == size &&
        memcmp(object + *bytes, name, strlen(name)) == 0)
        return object;
    free(object);
    return NULL;
}

char *cache_find(const char *folder, const char *name, size_t *bytes)
{
    char path[PATH_MAX], *frame = NULL;
    size_t frame_bytes = 0;
    struct stat status;
    struct error ignored;
    if (!entry_path(path, folder, name) || lstat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid() || (uint64_t)status.st_size > LARGEST_ENTRY ||
        !file_read(path, &frame, &frame_bytes, &ignored))
        return NULL;
    char *object = unpack(frame, frame_bytes, name, bytes);
    free(frame);
    utimensat(AT_FDCWD, path, NULL, 0);
    return object;
}

struct entry {
    time_t used;
    uint64_t bytes;
    char name[NAME_MAX + 1];
};

static int newest_first(const void *a, const void *b)
{
    const struct entry *first = a, *second = b;
    return (first->used < second->used) - (first->used > second->used);
}

static void trim(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    LIST(struct entry) entries = {0};
    struct stat status;
    for (const struct dirent *file = NULL; (file = readdir(folder));)
        if (strstr(file->d_name, SUFFIX) && fstatat(dirfd(folder), file->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            LIST_APPEND(&entries, (struct entry){status.st_mtime, (uint64_t)status.st_blocks * 512}))
            snprintf(entries.items[entries.count - 1].name, NAME_MAX + 1, "%s", file->d_name);
    if (entries.count)
        qsort(entries.items, entries.count, sizeof *entries.items, newest_first);
    uint64_t total = 0;
    FOR_EACH_ITEM(entry, &entries)
        if ((total += entry->bytes) > LARGEST_CACHE)
            unlinkat(dirfd(folder), entry->name, 0);
    free(entries.items);
    closedir(folder);
}

static void write_text(FILE *stream, const void *subject)
{
    const struct text *text = subject;
    fwrite(text->start, 1, text->length, stream);
}

void cache_keep(const char *folder, const char *name, const char *object, size_t bytes)
{
    char path[PATH_MAX];
    struct error ignored;
    if (!entry_path(path, folder, name) || !folder_create(folder, &ignored))
        return;
    size_t size = bytes + strlen(name), room = ZSTD_compressBound(size);
    char *content = malloc(size + room);
    ZSTD_CCtx *codec = ZSTD_createCCtx();
    if (content && codec) {
        memcpy(mempcpy(content, object, bytes), name, size - bytes);
        ZSTD_CCtx_setParameter(codec, ZSTD_c_checksumFlag, 1);
        struct text frame = {content + size, ZSTD_compress2(codec, content + size, room, content, size)};
        /* A link or a pipe in the entry's place would be written through. */
        unlink(path);
        if (!ZSTD_isError(frame.length))
            file_write_atomically(path, write_text, &frame, &ignored);
    }
    ZSTD_freeCCtx(codec);
    free(content);
    if (name[strlen(name) - 1] == TRIMMING_DIGIT)
        trim(folder);
}
