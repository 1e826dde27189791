/* A checkpoint is a folder with one file: a line that gives the format, and an archive of the guest and the device. */
#include "attach/qemu/system.h"
#include "protocol/guest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define FILE_NAME "state"
#define DRAFT_PREFIX ".checkpoint."
#define KIND "checkpoint"

/* Format 2 added the versions of the shared files. */
enum { FIRST_FORMAT_WITH_SHARE_RECORDS = 2, NAME_ROOM = PATH_MAX + 64 };

/* A file or a folder of the host's that the guest was using. */
struct place {
    char path[PATH_MAX];
    uint64_t inode, bytes, modified_seconds;
};

static struct place place_of(const char *path)
{
    struct place place = {""};
    struct stat status = {0};
    if (stat(path, &status) == 0)
        snprintf(place.path, sizeof place.path, "%s", path);
    place.inode = status.st_ino;
    place.bytes = (uint64_t)status.st_size;
    place.modified_seconds = (uint64_t)status.st_mtime;
    return place;
}

static struct place archive_place(struct archive *archive, const char *path)
{
    struct place place = place_of(path);
    archive_bytes(archive, place.path, sizeof place.path - 1);
    ARCHIVE(archive, place.inode);
    ARCHIVE(archive, place.bytes);
    ARCHIVE(archive, place.modified_seconds);
    return place;
}

/* A path from a checkpoint is used unasked only if it is still the very same file, which it is not on another machine.
 */
static bool is_still_there(const struct place *place)
{
    return place->path[0] && place_of(place->path).inode == place->inode;
}

static void archive_places(struct archive *archive, struct full_system *system)
{
    struct place share = archive_place(archive, system->share.path), disk = archive_place(archive, system->disk);
    struct error error;
    if (!archive->is_loading || archive->has_failed)
        return;
    if (!system->share.path[0] && is_still_there(&share) &&
        !share_open(&system->share, share.path, system->options->out, &error))
        archive_fail(archive, "%s", error.message);
    if (!system->disk[0] && is_still_there(&disk))
        memcpy(system->disk, disk.path, sizeof disk.path);
    struct place found = place_of(system->disk);
    if (!disk.path[0] && system->disk[0])
        archive_fail(archive, "its guest has no disk");
    else if (found.bytes != disk.bytes || found.modified_seconds != disk.modified_seconds)
        archive_fail(archive, "it needs the disk %s, with the size and the time that it had; give it with --disk",
                     disk.path);
}

static void archive_share_records(struct archive *archive, struct share *share)
{
    struct stat status;
    if (archive->format >= FIRST_FORMAT_WITH_SHARE_RECORDS)
        share_archive(share, archive);
    else if (fstat(fileno(archive->stream), &status) == 0)
        share->unrecorded_until = status.st_mtim;
}

static void archive_system(struct archive *archive, struct full_system *system)
{
    struct machine machine = system->qemu.machine;
    struct error error;
    ARCHIVE(archive, machine.memory_bytes);
    ARCHIVE(archive, machine.uses_kvm);
    ARCHIVE(archive, machine.has_network);
    ARCHIVE(archive, machine.has_disk);
    if (!archive_require(archive, machine.memory_bytes && machine.memory_bytes <= MOST_GUEST_MEMORY_BYTES))
        return;
    if (machine.has_network && !system->options->has_network)
        archive_fail(archive, "its guest has a network, so it needs --network");
    else if (!machine.has_network && system->options->has_network)
        archive_fail(archive, "its guest has no network");
    else if (machine.uses_kvm && !qemu_can_use_kvm())
        archive_fail(archive,
                     "it was taken with KVM, which is not here; one that is taken with --accel tcg needs none");
    else if (archive->is_loading && !system_assemble(system, machine, &error))
        archive_fail(archive, "%s", error.message);
    if (archive->has_failed)
        return;
    archive_places(archive, system);
    archive_share_records(archive, &system->share);
    ARCHIVE(archive, system->task);
    ARCHIVE(archive, system->order_tag);
    uint64_t askers = archive_number(archive, system->checkpoint_tags.count);
    for (size_t i = 0; i < askers && !archive->has_failed; i++) {
        uint32_t tag = (uint32_t)archive_number(archive, archive->is_loading ? 0 : system->checkpoint_tags.items[i]);
        if (archive->is_loading)
            port_complete(system->port, tag, (struct reply){STATUS_OK}, NULL);
    }
    port_archive(system->port, archive);
    qemu_archive(&system->qemu, archive);
}

/* With no system it only tests the checksum. */
static bool pass_through(FILE *stream, bool is_loading, unsigned format, struct full_system *system,
                         struct error *error)
{
    struct archive *archive = archive_open(stream, is_loading);
    if (!archive)
        return error_set(error, "out of memory");
    archive->format = format;
    if (system)
        archive_system(archive, system);
    else
        archive_skip_rest(archive);
    return archive_close(archive, error);
}

/* Nothing is believed, and QEMU is given nothing, until all of it is known to be whole. */
bool checkpoint_load(struct full_system *system, struct error *error)
{
    char path[NAME_ROOM];
    struct stat status;
    bool is_file = stat(system->options->checkpoint, &status) == 0 && S_ISREG(status.st_mode);
    snprintf(path, sizeof path, "%s%s", system->options->checkpoint, is_file ? "" : "/" FILE_NAME);
    FILE *stream = fopen(path, "rbe");
    bool is_loaded = stream || error_set(error, "%s: %s", path, strerror(errno));
    for (int pass = 0; pass < 2 && is_loaded; pass++) {
        rewind(stream);
        unsigned format = archive_read_heading(stream, KIND, ARCHIVE_FORMAT, error);
        is_loaded = format && pass_through(stream, true, format, pass ? system : NULL, error);
    }
    if (!is_loaded)
        error_prepend(error, "cannot restore %s: ", stream ? path : system->options->checkpoint);
    if (is_loaded && !system->options->share && system->share.path[0])
        full_system_report(system, "the share is %s again", system->share.path);
    if (is_loaded && system->script && system->task != TASK_SCRIPT)
        full_system_report(system,
                           "this checkpoint resumes a console; --script is not run, but is what \"m5 readfile\" gives");
    if (stream)
        fclose(stream);
    return is_loaded;
}

static uint64_t next_number(const char *out)
{
    uint64_t highest = 0;
    DIR *folder = opendir(out);
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));)
        if (strncmp(entry->d_name, "cpt.", 4) == 0) {
            uint64_t number = strtoull(entry->d_name + 4, NULL, 10);
            highest = number < UINT32_MAX ? MAX(highest, number) : highest;
        }
    if (folder)
        closedir(folder);
    return highest + 1;
}

/* This run holds the folder, so any draft in it is of a run that was killed. */
void checkpoint_remove_drafts(const char *out)
{
    DIR *folder = opendir(out);
    if (!folder)
        return;
    for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
        if (fnmatch(DRAFT_PREFIX "[0-9]*.tmp", entry->d_name, 0) != 0)
            continue;
        int draft = openat(dirfd(folder), entry->d_name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (draft < 0)
            continue;
        unlinkat(draft, FILE_NAME, 0);
        close(draft);
        unlinkat(dirfd(folder), entry->d_name, AT_REMOVEDIR);
    }
    closedir(folder);
}

static bool write_file(struct full_system *system, const char *path, struct error *error)
{
    FILE *stream = fopen(path, "wbe");
    if (!stream)
        return error_set(error, "%s", strerror(errno));
    archive_write_heading(stream, KIND, ARCHIVE_FORMAT);
    bool is_written = pass_through(stream, false, ARCHIVE_FORMAT, system, error) &&
                      ((fflush(stream) == 0 && fsync(fileno(stream)) == 0) || error_set(error, "%s", strerror(errno)));
    fclose(stream);
    return is_written;
}

static bool save(struct full_system *system, char name[NAME_ROOM], struct error *error)
{
    const char *out = system->options->out;
    char draft[NAME_ROOM], path[NAME_ROOM + sizeof FILE_NAME];
    snprintf(draft, sizeof draft, "%s/" DRAFT_PREFIX "%d.tmp", out, getpid());
    snprintf(path, sizeof path, "%s/" FILE_NAME, draft);
    mkdir(draft, 0777);
    bool is_saved = write_file(system, path, error);
    snprintf(name, NAME_ROOM, "%s/cpt.%" PRIu64, out, next_number(out));
    if (is_saved && (rename(draft, name) == 0 || error_set(error, "%s", strerror(errno))))
        return true;
    unlink(path);
    rmdir(draft);
    return false;
}

bool checkpoint_take(struct full_system *system, struct error *error)
{
    char name[NAME_ROOM];
    if (!qemu_pause(&system->qemu, error))
        return false;
    bool is_saved = save(system, name, error);
    if (is_saved)
        full_system_report(system, "saved %s", name);
    else
        full_system_report(system, "cannot save the checkpoint %s: %s", name, error->message);
    system->has_lost_output |= !is_saved;
    FOR_EACH_ITEM(tag, &system->checkpoint_tags)
        port_complete(system->port, *tag, (struct reply){is_saved ? STATUS_OK : STATUS_OPERATING_SYSTEM}, NULL);
    system->checkpoint_tags.count = 0;
    system->before_checkpoint = FILES_UNSENT;
    return system_note_saved(system->gpu_system, error) && qemu_resume(&system->qemu, error);
}
