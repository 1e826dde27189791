#include "base/clocked/delay_line.h"
#include "support/test.h"

static void free_arena(void *arena)
{
    arena_free(arena);
}

TEST(delay_line, each_slot_is_readable_exactly_its_delay_after_it_is_written)
{
    enum { SLOTS = 5, CYCLES = 300 };
    struct arena *arena = test_alloc(sizeof *arena);
    test_defer(free_arena, arena);
    for (uint64_t delay = 0; delay < 7; delay++) {
        static char written[CYCLES][SLOTS];
        struct delay_line line;
        delay_line_init(&line, arena, SLOTS, delay, 0);
        for (uint64_t cycle = 0; cycle < CYCLES; cycle++) {
            void *items[SLOTS];
            for (uint32_t slot = 0; slot < SLOTS; slot++) {
                written[cycle][slot] = (char)(test_random() % 4 != 0);
                items[slot] = written[cycle][slot] ? &written[cycle][slot] : NULL;
                if (cycle % 2 && items[slot])
                    delay_line_write(&line, cycle, slot, items[slot], 0);
            }
            if (cycle % 2 == 0)
                delay_line_write_all(&line, cycle, items);
            struct delayed read;
            for (uint32_t slot = 0; cycle >= delay && slot < SLOTS; slot++)
                if (written[cycle - delay][slot])
                    CHECK(delay_line_read(&line, cycle, &read) && read.slot == slot &&
                          read.item == &written[cycle - delay][slot]);
            CHECK(!delay_line_read(&line, cycle, &read));
        }
    }
}
