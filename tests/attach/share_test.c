/* The host's end of --share. These tests play the guest. */
#include "attach/qemu/share/incoming.h"
#include "support/test.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

static void close_share(void *share)
{
    share_close(share);
}

static struct share *open_share(void)
{
    struct share *share = test_alloc(sizeof *share);
    struct error error;
    CHECK(share_open(share, test_folder(), "/nonexistent", &error));
    test_defer(close_share, share);
    return share;
}

/* Copies the folder to the guest. */
static void fetch(struct share *share)
{
    uint8_t payload[MAX_PAYLOAD_BYTES];
    struct error error;
    size_t bytes = 1;
    for (bool is_first = true; bytes; is_first = false)
        CHECK(share_read(share, is_first, payload, &bytes, &error));
}

static char *on_host(const char *path)
{
    return test_format("%s/%s", test_folder(), path);
}

static void host_writes(const char *path, const char *text)
{
    CHECK(chmod(test_file(path, text), 0600) == 0);
}

static const char *host_text(const char *path)
{
    return access(on_host(path), F_OK) == 0 ? test_read(on_host(path), NULL) : "(missing)";
}

static enum share_outcome offer(struct share *share, const char *path, const char *text, mode_t mode,
                                bool only_if_missing)
{
    uint8_t payload[MAX_PAYLOAD_BYTES];
    struct error message;
    struct file_piece piece = {.mode = S_IFREG | mode, .flags = PIECE_BEGINS | PIECE_ENDS};
    uint8_t *end = mempcpy(payload + piece_begin(payload, piece, path), text, strlen(text));
    return share_write(share, payload, (size_t)(end - payload), only_if_missing, &message);
}

static enum share_outcome guest_writes(struct share *share, const char *path, const char *text)
{
    return offer(share, path, text, 0600, false);
}

TEST(share, keeps_a_host_edit_and_sets_the_guests_version_aside)
{
    host_writes("f", "old");
    struct share *share = open_share();
    fetch(share);
    CHECK_EQ(guest_writes(share, "f", "first"), SHARE_TAKEN);
    CHECK_SAME_TEXT(host_text("f"), "first");
    host_writes("f", "edits");
    CHECK_EQ(guest_writes(share, "f", "first"), SHARE_TAKEN);
    CHECK_SAME_TEXT(host_text("f.guest"), "(missing)");
    CHECK_EQ(offer(share, "f", "first", 0700, false), SHARE_SET_ASIDE);
    CHECK_EQ(guest_writes(share, "f", "second"), SHARE_TAKEN);
    CHECK_SAME_TEXT(host_text("f"), "edits");
    CHECK_SAME_TEXT(host_text("f.guest"), "second");

    struct share *next_run = open_share();
    fetch(next_run);
    host_writes("f", "more edits");
    CHECK_EQ(guest_writes(next_run, "f", "third"), SHARE_SET_ASIDE);
    CHECK_SAME_TEXT(host_text("f.guest"), "second");
    CHECK_SAME_TEXT(host_text("f.guest2"), "third");
}

TEST(share, sets_aside_what_meets_a_link_or_a_file_of_another_kind)
{
    host_writes("file", "host");
    CHECK(mkdir(on_host("folder"), 0700) == 0 && symlink("file", on_host("link")) == 0);
    struct share *share = open_share();
    fetch(share);
    CHECK_EQ(guest_writes(share, "folder", "a"), SHARE_SET_ASIDE);
    CHECK_EQ(guest_writes(share, "link", "b"), SHARE_SET_ASIDE);
    CHECK_EQ(guest_writes(share, "file/inner/c", "c"), SHARE_SET_ASIDE);
    CHECK_EQ(guest_writes(share, "file/d", "d"), SHARE_TAKEN);
    CHECK_SAME_TEXT(test_format("%s %s %s %s %s", host_text("link"), host_text("folder.guest"), host_text("link.guest"),
                                host_text("file.guest/inner/c"), host_text("file.guest/d")),
                    "host a b c d");
    CHECK_EQ(guest_writes(share, "../outside", "e"), SHARE_FAILED);
}

TEST(share, does_not_bring_back_what_the_host_has_moved_away)
{
    struct share *share = open_share();
    guest_writes(share, "f", "output");
    CHECK(rename(on_host("f"), on_host("moved")) == 0);
    CHECK_EQ(offer(share, "f", "output", 0600, true), SHARE_NEEDLESS);
    CHECK_EQ(offer(open_share(), "f", "output", 0600, true), SHARE_TAKEN);
}

/* Gives the share of a run that is restored from a checkpoint of `saved`. */
static struct share *restore(struct share *saved)
{
    struct share *restored = open_share();
    struct error error;
    FILE *stream = tmpfile();
    for (int is_loading = 0; is_loading < 2; is_loading++) {
        rewind(stream);
        struct archive *archive = archive_open(stream, is_loading);
        share_archive(is_loading ? restored : saved, archive);
        CHECK(archive_close(archive, &error));
    }
    fclose(stream);
    return restored;
}

TEST(share, of_a_restored_run_keeps_edits_since_the_checkpoint_and_replaces_earlier_output)
{
    host_writes("edited", "old");
    host_writes("untouched", "old");
    struct share *saved = open_share();
    fetch(saved);
    host_writes("edited", "edits");
    struct share *first = restore(saved);
    CHECK_EQ(guest_writes(first, "edited", "guest"), SHARE_SET_ASIDE);
    CHECK_EQ(guest_writes(first, "untouched", "guest"), SHARE_TAKEN);
    CHECK_EQ(guest_writes(first, "output", "one"), SHARE_TAKEN);
    CHECK_SAME_TEXT(host_text("edited"), "edits");
    if (setxattr(test_folder(), "user.test", "", 0, 0) != 0)
        test_skip("the file system has no extended attributes");
    CHECK_EQ(guest_writes(restore(saved), "output", "two"), SHARE_TAKEN);
    CHECK_SAME_TEXT(host_text("output"), "two");
    host_writes("output", "edits");
    CHECK_EQ(guest_writes(restore(saved), "output", "three"), SHARE_SET_ASIDE);
}

static void host_had(const char *path, struct timespec modified)
{
    host_writes(path, "host");
    CHECK(utimensat(AT_FDCWD, on_host(path), (struct timespec[]){modified, modified}, 0) == 0);
}

TEST(share, of_a_checkpoint_with_no_records_goes_by_the_times)
{
    enum { SAVED_AT = 1700000000 };
    host_had("input", (struct timespec){SAVED_AT - 10, 5});
    host_had("output", (struct timespec){SAVED_AT + 10, 0});
    host_had("edited", (struct timespec){SAVED_AT + 10, 5});
    struct share *share = open_share();
    share->unrecorded_until.tv_sec = SAVED_AT;
    CHECK_EQ(guest_writes(share, "input", "guest"), SHARE_TAKEN);
    CHECK_EQ(guest_writes(share, "output", "guest"), SHARE_TAKEN);
    CHECK_EQ(guest_writes(share, "edited", "guest"), SHARE_SET_ASIDE);
}

static bool is_somewhere_on_host(const char *name, const char *text)
{
    for (int choice = 0; choice < 100; choice++) {
        const char *suffix = choice > 1 ? test_format(".guest%d", choice) : ".guest";
        if (strcmp(host_text(test_format("%s%s", name, choice ? suffix : "")), text) == 0)
            return true;
    }
    return false;
}

TEST(share, loses_neither_sides_version_in_any_order_of_changes)
{
    enum { HOST_WRITES, HOST_DELETES, HOST_RENAMES, GUEST_READS, GUEST_WRITES, ACTIONS };
    static const char *const names[] = {"a", "b"};
    const char *seen_by_guest[] = {"", ""};
    struct share *share = open_share();
    for (int step = 0; step < 300; step++) {
        test_case("step %d", step);
        size_t which = test_random() % 2;
        const char *name = names[which], *text = test_format("version %d", step), *before = host_text(name);
        switch (test_random() % ACTIONS) {
        case HOST_WRITES: host_writes(name, text); break;
        case HOST_DELETES: unlink(on_host(name)); break;
        case HOST_RENAMES: rename(on_host(name), on_host(names[!which])); break;
        case GUEST_READS:
            fetch(share);
            for (size_t i = 0; i < COUNT_OF(names); i++)
                if (access(on_host(names[i]), F_OK) == 0)
                    seen_by_guest[i] = host_text(names[i]);
            break;
        default:
            CHECK(guest_writes(share, name, text) != SHARE_FAILED);
            CHECK(is_somewhere_on_host(name, text));
            bool may_be_replaced = strcmp(before, "(missing)") == 0 || strcmp(before, seen_by_guest[which]) == 0;
            CHECK_SAME_TEXT(host_text(name), may_be_replaced ? text : before);
            if (may_be_replaced)
                seen_by_guest[which] = text;
        }
    }
}
