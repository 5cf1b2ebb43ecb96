#include "doctor/machine.h"
#include "os/windows/security.h"

static void check_privilege(struct checks *checks, const wchar_t *name, const char *use,
                            const char *policy)
{
    if (security_enable_privilege(name)) {
        checks_add(checks, CHECK_PASSED, "privileges", "%ls, for %s", name, use);
        return;
    }
    checks_add(checks, CHECK_FAILED, "privileges", "no %ls, which is for %s", name, use);
    AUTO_FREE char *grant = heap_format("grant the user right \"%s\" in secpol.msc", policy);
    checks_add_remedy(
        checks, security_is_elevated() ? grant : "open the prompt with \"Run as administrator\"");
}

void machine_check_settings(struct checks *checks)
{
    check_privilege(checks, L"SeDebugPrivilege", "other accounts' processes", "Debug programs");
    check_privilege(checks, L"SeSystemProfilePrivilege", "the etw engine",
                    "Profile system performance");
    checks_add(checks, CHECK_NOTE, "counters", "on Windows stackout reads none");
}
