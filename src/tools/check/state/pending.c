#include "tools/check/state/pending.h"

#include "base/list.h"

static bool continues(const struct pending_access *earlier, const struct pending_access *later)
{
    return earlier->histories + earlier->words == later->histories && earlier->group == later->group &&
           earlier->serial == later->serial && earlier->thread == later->thread && earlier->op == later->op;
}

bool pending_list_add(pending_list *list, struct pending_access access)
{
    if (!list->count || !continues(&list->items[list->count - 1], &access))
        return LIST_APPEND(list, access);
    list->items[list->count - 1].words += access.words;
    return true;
}

void pending_list_clear(pending_list *list)
{
    free(list->items);
    *list = (pending_list){0};
}

static void complete_record(struct access_record *record, const struct pending_access *access, uint32_t time)
{
    if (record->time == IN_FLIGHT && record->serial == access->serial && record_thread(*record) == access->thread &&
        record_op(*record) == access->op)
        record->time = time;
}

void pending_access_complete(const struct pending_access *access, uint32_t time)
{
    for (uint32_t word = 0; word < access->words; word++) {
        struct word_history *history = &access->histories[word];
        complete_record(&history->write, access, time);
        complete_record(&history->reads[0], access, time);
        complete_record(&history->reads[1], access, time);
        for (size_t byte = 0; byte < WORD_BYTES && record_has_older_writes(history->write); byte++)
            complete_record(&access->older_writes[word].writes[byte], access, time);
    }
}

void pending_list_complete_groups(pending_list *list, uint32_t groups, uint32_t time)
{
    size_t kept = 0;
    FOR_EACH_ITEM(access, list) {
        if (access->group < groups)
            pending_access_complete(access, time);
        else
            list->items[kept++] = *access;
    }
    list->count = kept;
}
