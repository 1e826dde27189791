#include "attach/qemu/guest/share.h"

#include "attach/qemu/guest/digest.h"
#include "protocol/file_pieces.h"
#include "protocol/guest_client.h"

#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define SHARE "/share"
#define RECORDS "/opt/heddle/records"
#define LARGE_FILE_BYTES (16 * MIB)

/* What a path held when it last passed between the two sides. Times alone would miss a write through a mapping. */
struct record {
    uint64_t status_digest, content_digest;
    uint64_t is_guests; /* the guest wrote it, and did not fetch it */
};

static uint64_t status_digest(const struct stat *status)
{
    const uint64_t facts[] = {status->st_ino, (uint64_t)status->st_size, (uint64_t)status->st_ctim.tv_sec,
                              (uint64_t)status->st_ctim.tv_nsec};
    return S_ISDIR(status->st_mode) ? 0 : digest(0, facts, sizeof facts);
}

static uint64_t content_digest(const char *path)
{
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    uint64_t sum = digest_of_file(file);
    close(file);
    return sum;
}

/* Opens and locks the folder of the records. The agent and `m5` both use it, and take turns. */
static int open_records(void)
{
    mkdir(RECORDS, 0755);
    int records = open(RECORDS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(records, LOCK_EX);
    return records;
}

/* A record is the text of a link, which takes no page of its own. */
enum { NAME_BYTES = 17, RECORD_BYTES = 40 };

static void name_record(const char *path, char name[NAME_BYTES])
{
    snprintf(name, NAME_BYTES, "%" PRIx64, digest(0, path, strlen(path)));
}

static void write_record(int records, const char *path, struct record record)
{
    char name[NAME_BYTES], text[RECORD_BYTES];
    name_record(path, name);
    snprintf(text, sizeof text, "%" PRIx64 " %" PRIx64 " %d", record.status_digest, record.content_digest,
             record.is_guests != 0);
    unlinkat(records, name, 0);
    if (symlinkat(text, records, name) != 0)
        complain("the guest has no memory left to keep track of %s", path);
}

static bool read_record(int records, const char *path, struct record *record)
{
    char name[NAME_BYTES], text[RECORD_BYTES] = "", *rest = text;
    name_record(path, name);
    bool exists = readlinkat(records, name, text, sizeof text - 1) > 0;
    record->status_digest = strtoull(rest, &rest, 16);
    record->content_digest = strtoull(rest, &rest, 16);
    record->is_guests = strtoull(rest, &rest, 16);
    return exists;
}

/* Records a file that the host has sent, if this is its last piece. */
static void note_fetched(int records, const uint8_t *payload)
{
    struct file_piece piece;
    struct stat status;
    char path[sizeof SHARE + PATH_MAX];
    memcpy(&piece, payload, sizeof piece);
    snprintf(path, sizeof path, SHARE "/%.*s", PATH_MAX - 1, (const char *)payload + sizeof piece);
    if (piece.flags & PIECE_ENDS && stat(path, &status) == 0)
        write_record(records, path,
                     (struct record){.status_digest = status_digest(&status), .content_digest = content_digest(path)});
}

/* Takes the host's pieces, from its first to its last. */
static bool receive_pieces(int device, int records, struct piece_receiver *receiver, struct error *error)
{
    uint8_t payload[MAX_PAYLOAD_BYTES];
    for (bool is_first = true;; is_first = false) {
        struct command command = guest_service(SERVICE_READ_SHARE, is_first, 0);
        struct reply reply = {0};
        if (guest_call(device, &command, NULL, &reply, payload) != STATUS_OK)
            return error_set(error, "the host cannot read it");
        if (!reply.payload_bytes)
            return true;
        if (!piece_receive(receiver, payload, reply.payload_bytes, error))
            return false;
        note_fetched(records, payload);
    }
}

bool share_fetch(int device)
{
    int records = open_records();
    struct piece_receiver receiver = {.root = open(SHARE, O_PATH | O_CLOEXEC)};
    struct error error;
    bool is_good = receive_pieces(device, records, &receiver, &error);
    if (!is_good)
        complain("cannot fill " SHARE ": %s", error.message);
    piece_receiver_reset(&receiver);
    close(receiver.root);
    close(records);
    return is_good;
}

/* Sends one file or folder to the host, which reports its own failures. */
static bool send_entry(int device, const FTSENT *entry, bool only_if_missing)
{
    uint8_t payload[MAX_PAYLOAD_BYTES];
    struct reply reply = {.status = STATUS_OK};
    int file = open(entry->fts_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    for (uint64_t offset = 0; file >= 0 && offset != NEVER && reply.status == STATUS_OK;) {
        size_t bytes = piece_read(payload, file, entry->fts_statp, entry->fts_path + sizeof SHARE, &offset);
        struct command command = guest_service(SERVICE_WRITE_SHARE, only_if_missing, bytes);
        guest_call(device, &command, payload, &reply, NULL);
    }
    close(file);
    return reply.status == STATUS_OK;
}

/* Sends a path that has changed. A thorough look also offers again one that the guest wrote earlier, in case the host
 * lacks it. */
static void send_if_changed(int device, int records, const FTSENT *entry, bool is_thorough)
{
    struct record old, now = {.status_digest = status_digest(entry->fts_statp), .is_guests = true};
    bool has_changed = !read_record(records, entry->fts_path, &old) || now.status_digest != old.status_digest;
    if (!is_thorough && (!has_changed || (uint64_t)entry->fts_statp->st_size > LARGE_FILE_BYTES))
        return;
    now.content_digest = content_digest(entry->fts_path);
    has_changed |= now.content_digest != old.content_digest;
    if (!has_changed && !old.is_guests)
        return;
    bool is_sent = send_entry(device, entry, !has_changed);
    if (is_sent && has_changed)
        write_record(records, entry->fts_path, now);
}

void share_send(int device, bool is_thorough)
{
    int records = open_records();
    FTS *walk = fts_open((char *[]){SHARE, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    for (const FTSENT *entry = NULL; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F || (entry->fts_info == FTS_D && entry->fts_level))
            send_if_changed(device, records, entry, is_thorough);
        else if (is_thorough && (entry->fts_info == FTS_SL || entry->fts_info == FTS_DEFAULT))
            complain("%s stays in the guest: only plain files and folders reach the host", entry->fts_path);
    if (walk)
        fts_close(walk);
    close(records);
}
