#include "tools/check/common/findings.h"

#include "base/list.h"
#include "device/core/system.h"

enum { MOST_FINDINGS = 1000 };

uint64_t digest_text(uint64_t digest, const char *text)
{
    for (; text && *text; text++)
        digest = scramble(digest + (uint8_t)*text);
    return digest;
}

bool findings_are_full(const struct findings *findings)
{
    return findings->digests.count == MOST_FINDINGS;
}

bool finding_is_new(struct findings *findings, uint64_t digest)
{
    if (findings_are_full(findings))
        return false;
    FOR_EACH_ITEM(earlier, &findings->digests)
        if (*earlier == digest)
            return false;
    /* A finding that there is no memory to list is only reported again. */
    (void)LIST_APPEND(&findings->digests, digest);
    if (findings_are_full(findings))
        system_report(findings->system, "the next finding is the last of %d that --check reports", MOST_FINDINGS);
    return true;
}

void report_error(struct findings *findings, const char *message)
{
    system_report(findings->system, "error: %s", message);
    findings->totals.errors++;
}

void report_warning(struct findings *findings, const char *message)
{
    system_report(findings->system, "warning: %s", message);
    findings->totals.warnings++;
}
