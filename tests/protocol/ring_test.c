#include "protocol/ring.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

static struct ring *new_ring(void)
{
    struct ring *ring = aligned_alloc(_Alignof(struct ring), sizeof *ring);
    CHECK(ring);
    test_defer(free, ring);
    ring->written = ring->consumed = 0;
    return ring;
}

TEST(ring, delivers_commands_whole_and_in_order_as_it_fills_and_wraps)
{
    static uint8_t payload[MAX_PAYLOAD_BYTES];
    struct ring *ring = new_ring();
    uint64_t consumed = 0;
    for (uint32_t sent = 0, received = 0; received < 500;) {
        struct command command = {.handle = sent, .payload_bytes = 1 + (uint32_t)(test_random() % MAX_PAYLOAD_BYTES)};
        memset(payload, (int)sent, command.payload_bytes);
        if (test_random() % 3 && ring_write(ring, &command, payload)) {
            sent++;
        } else if (received < sent) {
            CHECK_EQ(ring_read(ring, &consumed, &command, payload), RING_COMMAND);
            CHECK(command.handle == received && payload[0] == (uint8_t)received &&
                  payload[command.payload_bytes - 1] == (uint8_t)received);
            received++;
        }
    }
}

TEST(ring, a_length_that_lies_is_found_out)
{
    static uint8_t payload[MAX_PAYLOAD_BYTES];
    struct ring *ring = new_ring();
    struct command command = {.payload_bytes = 8};
    uint64_t consumed = 0;
    CHECK(ring_write(ring, &command, payload));
    ring->written -= 1;
    CHECK_EQ(ring_read(ring, &consumed, &command, payload), RING_CORRUPT);
    ring->written = UINT64_MAX;
    CHECK_EQ(ring_read(ring, &consumed, &command, payload), RING_CORRUPT);
}
