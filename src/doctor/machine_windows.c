#include "doctor/machine.h"
#include "os/windows/security.h"

static void check_privilege(struct findings *findings, const wchar_t *name, const char *use,
                            const char *policy)
{
    if (security_enable_privilege(name)) {
        findings_add(findings, FINDING_GOOD, "privileges", "%ls, for %s", name, use);
        return;
    }
    findings_add(findings, FINDING_BAD, "privileges", "no %ls, which is for %s", name, use);
    AUTO_FREE char *grant = heap_format("grant the user right \"%s\" in secpol.msc", policy);
    findings_advise(
        findings, security_is_elevated() ? grant : "open the prompt with \"Run as administrator\"");
}

void machine_check(struct findings *findings)
{
    check_privilege(findings, L"SeDebugPrivilege", "other accounts' processes", "Debug programs");
    check_privilege(findings, L"SeSystemProfilePrivilege", "the etw engine",
                    "Profile system performance");
    findings_add(findings, FINDING_NOTE, "counters", "on Windows stackout reads none");
}
