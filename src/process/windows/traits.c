#include "process/windows/traits.h"

#include <sddl.h>
#include <winternl.h>

#include "base/glob.h"
#include "process/windows/exports.h"

enum {
    MAX_NAME = 1024,
};

/* A 32-bit process has the 64-bit form of these structures as well. Their layouts are in
 * winternl.h. */
char *traits_command_line(const struct remote *remote)
{
    uint64_t peb = remote_peb(remote);
    uint64_t parameters;
    UNICODE_STRING line;
    if (!peb ||
        !remote_read(remote, peb + offsetof(PEB, ProcessParameters), &parameters,
                     sizeof(parameters)) ||
        !remote_read(remote, parameters + offsetof(RTL_USER_PROCESS_PARAMETERS, CommandLine), &line,
                     sizeof(line)))
        return NULL;
    AUTO_FREE wchar_t *text = heap_allocate(line.Length / 2 + 1, sizeof(*text));
    return remote_read(remote, (uint64_t)line.Buffer, text, line.Length)
               ? api_narrow(text, line.Length / 2)
               : NULL;
}

static bool has_export(const struct remote *remote, uint64_t base, const char *symbol)
{
    uint64_t address;
    return remote_find_exports(remote, base, &symbol, 1, &address) && address;
}

const char *traits_runtime(const struct remote *remote, const signature_list *signatures)
{
    size_t best = signatures->count;
    uint64_t base = 0;
    for (char *path; (path = remote_next_image(remote, &base)); free(path)) {
        for (size_t index = 0; index < best; index++) {
            const struct runtime_signature *signature = &signatures->items[index];
            if (glob_matches(signature->pattern, api_file_name(path), true) &&
                (!signature->symbol || has_export(remote, base, signature->symbol)))
                best = index;
        }
    }
    return best < signatures->count ? signatures->items[best].key : "native";
}

char *traits_account_name(PSID account)
{
    wchar_t name[MAX_NAME];
    wchar_t domain[MAX_NAME];
    DWORD name_length = MAX_NAME;
    DWORD domain_length = MAX_NAME;
    SID_NAME_USE use;
    if (LookupAccountSidW(NULL, account, name, &name_length, domain, &domain_length, &use)) {
        AUTO_FREE char *first = api_narrow(domain, -1);
        AUTO_FREE char *second = api_narrow(name, -1);
        return heap_format("%s%s%s", first, *first ? "\\" : "", second);
    }
    char *id = NULL;
    char *copy = heap_string(ConvertSidToStringSidA(account, &id) ? id : "an unknown account");
    LocalFree(id);
    return copy;
}
