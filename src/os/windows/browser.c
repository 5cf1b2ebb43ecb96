#include "os/browser.h"

#include "base/heap.h"
#include "os/windows/api.h"

enum {
    LAST_SHELL_ERROR = 32, /* see ShellExecuteW's documented return value */
};

typedef HINSTANCE WINAPI shell_execute(HWND, LPCWSTR, LPCWSTR, LPCWSTR, LPCWSTR, INT);

struct error *browser_open(const char *path)
{
    /* Linking it would load the desktop's DLLs into every collection. */
    shell_execute *execute = (shell_execute *)api_find(L"shell32.dll", "ShellExecuteW");
    AUTO_FREE char *full_path = api_full_path(path);
    AUTO_FREE wchar_t *wide = api_widen(full_path);
    if (execute && (INT_PTR)execute(NULL, NULL, wide, NULL, NULL, SW_SHOWNORMAL) > LAST_SHELL_ERROR)
        return NULL;
    return error_new("no program here opens web pages");
}
