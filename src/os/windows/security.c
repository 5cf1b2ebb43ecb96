#include "os/windows/security.h"

#include <sddl.h>

bool security_enable_privilege(const wchar_t *name)
{
    AUTO_HANDLE HANDLE token = NULL;
    TOKEN_PRIVILEGES change = {1, {{.Attributes = SE_PRIVILEGE_ENABLED}}};
    /* The last call succeeds even when it has changed nothing. */
    return OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &token) &&
           LookupPrivilegeValueW(NULL, name, &change.Privileges[0].Luid) &&
           AdjustTokenPrivileges(token, FALSE, &change, 0, NULL, NULL) &&
           GetLastError() != ERROR_NOT_ALL_ASSIGNED;
}

bool security_is_elevated(void)
{
    DWORD administrators[SECURITY_MAX_SID_SIZE / sizeof(DWORD)];
    DWORD size = sizeof(administrators);
    BOOL is_member = FALSE;
    return CreateWellKnownSid(WinBuiltinAdministratorsSid, NULL, administrators, &size) &&
           CheckTokenMembership(NULL, administrators, &is_member) && is_member;
}

TOKEN_USER *security_user_of(HANDLE process)
{
    AUTO_HANDLE HANDLE token = NULL;
    DWORD size = sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE;
    TOKEN_USER *user = heap_allocate(1, size);
    if (OpenProcessToken(process, TOKEN_QUERY, &token) &&
        GetTokenInformation(token, TokenUser, user, size, &size))
        return user;
    free(user);
    return NULL;
}

bool security_is_trusted_account(PSID account)
{
    AUTO_FREE TOKEN_USER *user = security_user_of(GetCurrentProcess());
    return account && (IsWellKnownSid(account, WinBuiltinAdministratorsSid) ||
                       IsWellKnownSid(account, WinLocalSystemSid) ||
                       (user && EqualSid(account, user->User.Sid)));
}

struct error *security_attributes_init_private(SECURITY_ATTRIBUTES *attributes)
{
    *attributes = (SECURITY_ATTRIBUTES){.nLength = sizeof(*attributes)};
    AUTO_FREE TOKEN_USER *user = security_user_of(GetCurrentProcess());
    char *id;
    if (!user || !ConvertSidToStringSidA(user->User.Sid, &id))
        return api_error(GetLastError(), "finding our own account");
    /* SDDL: full access for us, the administrators and the system, with nothing inherited. */
    AUTO_FREE char *rules = heap_format("D:P(A;;GA;;;%s)(A;;GA;;;BA)(A;;GA;;;SY)", id);
    LocalFree(id);
    return ConvertStringSecurityDescriptorToSecurityDescriptorA(
               rules, SDDL_REVISION_1, &attributes->lpSecurityDescriptor, NULL)
               ? NULL
               : api_error(GetLastError(), "making an access list");
}

void security_attributes_deinit(SECURITY_ATTRIBUTES *attributes)
{
    LocalFree(attributes->lpSecurityDescriptor);
}
