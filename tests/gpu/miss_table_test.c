#include "gpu/cache/miss_table.h"
#include "support/test.h"

enum { LINES = 8, WAITERS = 64 };

/* What a miss table should know, kept as a list in the order of arrival. */
struct expected {
    struct miss_waiter *waiter;
    uint64_t line;
    unsigned sectors;
};

static void free_arena(void *arena)
{
    arena_free(arena);
}

static unsigned expected_sectors(const struct expected *list, size_t count, uint64_t line)
{
    unsigned sectors = 0;
    for (size_t i = 0; i < count; i++)
        sectors |= list[i].line == line ? list[i].sectors : 0;
    return sectors;
}

/* Returns how many still wait. */
static size_t check_fill(struct miss_table *table, struct expected *list, size_t count, uint64_t line, unsigned sectors)
{
    const struct miss_waiter *served = miss_table_fill(table, line, sectors);
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        list[i].sectors &= list[i].line == line ? ~sectors : ~0U;
        if (list[i].sectors) {
            list[left++] = list[i];
            continue;
        }
        CHECK(served && served == list[i].waiter);
        served = served->next;
    }
    CHECK(!served);
    return left;
}

TEST(miss_table, serves_each_waiter_in_order_once_all_its_sectors_have_come)
{
    struct arena *arena = test_alloc(sizeof *arena);
    test_defer(free_arena, arena);
    struct miss_table table;
    miss_table_init(&table, arena, LINES);
    struct expected list[WAITERS];
    uint64_t lines[LINES] = {0};
    for (size_t step = 0, count = 0; step < 20000; step++) {
        uint64_t *line = &lines[test_random() % LINES];
        unsigned sectors = 1 + test_random() % 15, pending = expected_sectors(list, count, *line);
        CHECK_EQ((unsigned)miss_table_find(&table, *line)->sectors, pending);
        if (count == WAITERS || test_random() % 2) {
            count = check_fill(&table, list, count, *line, sectors);
            continue;
        }
        *line = pending ? *line : test_random() >> 24;
        list[count] = (struct expected){ARENA_NEW(arena, struct miss_waiter, 1), *line, sectors};
        miss_table_add(&table, miss_table_find(&table, *line), *line, sectors, list[count++].waiter);
    }
}
