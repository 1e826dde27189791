#include "docs/markdown.h"

#include "support/test.h"

#include <ctype.h>
#include <string.h>

struct lines split_lines(const char *text)
{
    size_t most = 1;
    for (const char *at = text; *at; at++)
        most += *at == '\n';
    struct lines lines = {.items = (char **)test_alloc(most * sizeof(char *))};
    char *rest = test_format("%s", text);
    while (rest && *rest)
        lines.items[lines.count++] = strsep(&rest, "\n");
    return lines;
}

struct lines read_prose(const char *path)
{
    struct lines page = split_lines(test_read(path, NULL));
    bool in_code = false;
    for (size_t i = 0; i < page.count; i++) {
        char *line = page.items[i];
        bool is_fence = starts_with(line + strspn(line, " "), "```");
        if (is_fence)
            in_code = !in_code;
        if (is_fence || in_code)
            line[0] = '\0';
    }
    CHECK_THAT(!in_code, "%s ends inside a block of code", path);
    return page;
}

char *anchor_of_heading(const char *heading)
{
    char *anchor = test_alloc(strlen(heading) + 1);
    size_t length = 0;
    for (const char *at = heading + strspn(heading, "# "); *at; at++) {
        if (*at == ' ')
            anchor[length++] = '-';
        else if (isalnum((unsigned char)*at) || *at == '-' || *at == '_')
            anchor[length++] = (char)tolower((unsigned char)*at);
    }
    anchor[length] = '\0';
    return anchor;
}
