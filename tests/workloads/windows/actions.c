/* Does the one small thing that its first argument names.
 *
 *   echo WORD...      prints its arguments, a line each, works for a moment, and exits with 3
 *   shield            lets nobody open it
 *   load DLL          loads a library
 *   parent COMMAND    starts a command, and waits for it
 *   limited COMMAND   does so without the administrators' group and without privileges
 *   unread COMMAND    does so with an output that nothing reads */
#include <wchar.h>

#include "workload.h"

#include <sddl.h>

static FRAME int echo(wchar_t **words)
{
    for (; *words; words++) {
        char text[1024];
        WideCharToMultiByte(CP_UTF8, 0, *words, -1, text, sizeof(text), NULL, NULL);
        printf("[%s]\n", text);
    }
    fflush(stdout);
    workload_spin(1000000000);
    return 3;
}

static BOOL shield(void)
{
    PSECURITY_DESCRIPTOR rules;
    return ConvertStringSecurityDescriptorToSecurityDescriptorW(L"D:P(D;;0x10;;;WD)(A;;GA;;;WD)",
                                                                SDDL_REVISION_1, &rules, NULL) &&
           SetKernelObjectSecurity(GetCurrentProcess(), DACL_SECURITY_INFORMATION, rules);
}

static HANDLE limited_token(void)
{
    SID_AND_ATTRIBUTES administrators = {0};
    HANDLE ours;
    HANDLE limited = NULL;
    ConvertStringSidToSidW(L"BA", &administrators.Sid);
    OpenProcessToken(GetCurrentProcess(), TOKEN_ALL_ACCESS, &ours);
    CreateRestrictedToken(ours, DISABLE_MAX_PRIVILEGE, 1, &administrators, 0, NULL, 0, NULL,
                          &limited);
    return limited;
}

static HANDLE unread_pipe(void)
{
    HANDLE ends[2];
    CreatePipe(&ends[0], &ends[1], NULL, 0);
    CloseHandle(ends[0]);
    SetHandleInformation(ends[1], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    return ends[1];
}

static int run(const wchar_t *action, HANDLE token, HANDLE output)
{
    wchar_t word[32];
    swprintf(word, ARRAYSIZE(word), L" %ls ", action);
    wchar_t *line = wcsstr(GetCommandLineW(), word) + wcslen(word);
    STARTUPINFOW startup = {.cb = sizeof(startup),
                            .dwFlags = STARTF_USESTDHANDLES,
                            .hStdOutput = output,
                            .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION child;
    DWORD status = 100;
    if (CreateProcessAsUserW(token, NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup,
                             &child)) {
        WaitForSingleObject(child.hProcess, INFINITE);
        GetExitCodeProcess(child.hProcess, &status);
    }
    return (int)status;
}

int wmain(int argc, wchar_t **argv)
{
    const wchar_t *action = argc > 1 ? argv[1] : L"";
    HANDLE output = GetStdHandle(STD_OUTPUT_HANDLE);
    if (wcscmp(action, L"echo") == 0)
        return echo(argv + 2);
    if (wcscmp(action, L"parent") == 0)
        return run(action, NULL, output);
    if (wcscmp(action, L"limited") == 0)
        return run(action, limited_token(), output);
    if (wcscmp(action, L"unread") == 0)
        return run(action, NULL, unread_pipe());
    if (wcscmp(action, L"shield") == 0 ? !shield() : argc != 3 || !LoadLibraryW(argv[2]))
        return 1;
    workload_ready();
    Sleep(INFINITE);
}
