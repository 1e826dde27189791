#include "base/util.h"
#include "protocol/scatter/scatter.h"
#include "support/test.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TARGET_BYTES = 1 << 20, HOST_PAGE = 4096 };

/* Both sides of a channel in one process, and the memory that is written. */
struct sides {
    struct scatter_channel process, device;
    pthread_t thread;
    bool has_thread;
    uint8_t *target;
    uint8_t expected[TARGET_BYTES];
    struct iovec pieces[SCATTER_PIECES];
    uint8_t data[SCATTER_BYTES];
};

static void *serve(void *channel)
{
    scatter_serve(channel);
    return NULL;
}

static void start_thread(struct sides *sides)
{
    sides->has_thread = pthread_create(&sides->thread, NULL, serve, &sides->process) == 0;
    CHECK(sides->has_thread);
}

/* The thread serves what it has been sent before it ends. */
static void end_thread(struct sides *sides)
{
    shutdown(sides->device.socket, SHUT_WR);
    if (sides->has_thread)
        pthread_join(sides->thread, NULL);
    sides->has_thread = false;
}

static void close_sides(void *subject)
{
    struct sides *sides = subject;
    end_thread(sides);
    scatter_close(&sides->process);
    scatter_close(&sides->device);
    munmap(sides->target, TARGET_BYTES);
}

static struct sides *open_sides(void)
{
    struct sides *sides = test_alloc(sizeof *sides);
    CHECK(scatter_open(&sides->process, &sides->device.socket));
    sides->device.pipe = dup(sides->process.pipe);
    sides->target = mmap(NULL, TARGET_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    test_defer(close_sides, sides);
    return sides;
}

/* Makes as many random pieces as one request takes, with gaps between them. Returns their number. */
static size_t make_pieces(struct sides *sides, size_t longest)
{
    size_t count = 0;
    for (size_t offset = 0, used = 0; count < SCATTER_PIECES && used + longest <= SCATTER_BYTES; count++) {
        size_t bytes = 1 + test_random() % longest;
        offset += 1 + test_random() % 32;
        sides->pieces[count] = (struct iovec){.iov_base = sides->target + offset, .iov_len = bytes};
        for (size_t i = 0; i < bytes; i++)
            sides->data[used++] = (uint8_t)(1 + test_random() % 255);
        offset += bytes;
    }
    return count;
}

static void expect_written(struct sides *sides, size_t count)
{
    const uint8_t *data = sides->data;
    for (size_t i = 0; i < count; data += sides->pieces[i++].iov_len)
        memcpy(sides->expected + ((uint8_t *)sides->pieces[i].iov_base - sides->target), data,
               sides->pieces[i].iov_len);
}

/* On a busy host the device may lose patience with the thread, and so this asks until something has been written. */
static size_t write_some(struct sides *sides, size_t count)
{
    size_t written = 0;
    for (int tries = 0; !written && tries < 10000; tries++) {
        written = scatter_write(&sides->device, sides->pieces, count, sides->data);
        usleep(written ? 0 : 1000);
    }
    CHECK(written);
    return written;
}

/* A piece after those that are said to be written may have been written in part. */
static void check_written(struct sides *sides, size_t written, size_t count)
{
    expect_written(sides, written);
    size_t end = written < count ? (size_t)((uint8_t *)sides->pieces[written].iov_base - sides->target) : TARGET_BYTES;
    CHECK(memcmp(sides->target, sides->expected, end) == 0);
}

TEST(scatter, writes_random_pieces_and_leaves_their_gaps)
{
    static const size_t longest[] = {1, 8, 40, 300, 9000};
    for (size_t i = 0; i < COUNT_OF(longest); i++) {
        test_case("up to %zu bytes", longest[i]);
        struct sides *sides = open_sides();
        start_thread(sides);
        size_t count = make_pieces(sides, longest[i]);
        check_written(sides, write_some(sides, count), count);
    }
}

TEST(scatter, stops_before_a_protected_page)
{
    struct sides *sides = open_sides();
    start_thread(sides);
    size_t count = make_pieces(sides, 16);
    uint8_t *protected = sides->target + (size_t)20 * HOST_PAGE;
    CHECK(mprotect(protected, HOST_PAGE, PROT_READ) == 0);
    size_t written = write_some(sides, count);
    struct iovec last = sides->pieces[written - 1];
    CHECK((uint8_t *)last.iov_base + last.iov_len <= protected);
    check_written(sides, written, count);
}

TEST(scatter, a_late_thread_writes_nothing_that_was_taken_back_and_then_serves_again)
{
    struct sides *sides = open_sides();
    CHECK_EQ(scatter_write(&sides->device, sides->pieces, make_pieces(sides, 8), sides->data), 0);
    size_t count = make_pieces(sides, 20);
    CHECK_EQ(scatter_write(&sides->device, sides->pieces, count, sides->data), 0);
    start_thread(sides);
    size_t written = write_some(sides, count);
    end_thread(sides);
    check_written(sides, written, count);
}
