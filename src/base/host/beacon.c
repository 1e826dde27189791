#include "base/host/beacon.h"

#include "base/host/host_clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool has_reached(uint32_t present, uint32_t count)
{
    return (int32_t)(present - count) >= 0;
}

static uint32_t count_of(const struct beacon *beacon)
{
    return __atomic_load_n(&beacon->count, __ATOMIC_ACQUIRE);
}

void beacon_wake(struct beacon *beacon)
{
    syscall(SYS_futex, &beacon->count, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* Watches a beacon for a moment. Returns whether it has reached the count. */
static bool spin(const struct beacon *beacon, uint32_t count)
{
    enum { LOOKS = 64 };
    for (int look = 0; look < LOOKS; look++) {
        if (has_reached(count_of(beacon), count))
            return true;
#if defined(__x86_64__)
        __builtin_ia32_pause();
#endif
    }
    return false;
}

/* The raiser has no fence between its store and its look at `sleepers`, since that would cost it a round trip between
 * cores each time. So it may miss a thread that is just falling asleep, whose first sleep is therefore short. */
static void sleep_until(struct beacon *beacon, uint32_t count)
{
    static const struct timespec first_sleep = {.tv_nsec = 1000000};
    const struct timespec *timeout = &first_sleep;
    __atomic_fetch_add(&beacon->sleepers, 1, __ATOMIC_SEQ_CST);
    for (uint32_t present = count_of(beacon); !has_reached(present, count); present = count_of(beacon)) {
        bool has_timed_out =
            syscall(SYS_futex, &beacon->count, FUTEX_WAIT_PRIVATE, present, timeout, NULL, 0) < 0 && errno == ETIMEDOUT;
        if (has_timed_out)
            timeout = NULL;
    }
    __atomic_fetch_sub(&beacon->sleepers, 1, __ATOMIC_RELAXED);
}

double beacon_await(struct beacon *beacon, uint32_t count, double spin_seconds)
{
    if (has_reached(count_of(beacon), count))
        return 0;
    double start_seconds = host_seconds();
    while (!spin(beacon, count))
        if (host_seconds() - start_seconds > spin_seconds)
            sleep_until(beacon, count);
    return host_seconds() - start_seconds;
}
