#include "symbol/pe/store/store_disk.h"

#include <string.h>

#include "os/os.h"
#include "os/windows/security.h"

bool store_disk_is_mapped(const char *path)
{
    const wchar_t root[] = {(unsigned char)path[0], L':', L'\\', 0};
    return path[0] && path[1] == ':' && GetDriveTypeW(root) == DRIVE_REMOTE;
}

char *store_disk_cache(void)
{
    AUTO_FREE char *folder = os_environment("LOCALAPPDATA");
    return folder && *folder ? heap_format("%s\\stackout\\symbols", folder) : NULL;
}

struct error *store_disk_make_folder(const char *path)
{
    CLEANUP(security_attributes_deinit) SECURITY_ATTRIBUTES security = {0};
    TRY(security_attributes_init_private(&security));
    AUTO_FREE char *part = heap_format("%s\\", path);
    DWORD code = ERROR_SUCCESS;
    for (char *slash = part; (slash = strchr(slash + 1, '\\')); *slash = '\\') {
        *slash = 0;
        AUTO_FREE wchar_t *wide = api_path(part);
        code = CreateDirectoryW(wide, &security) ? ERROR_SUCCESS : GetLastError();
    }
    return os_is_folder(path) ? NULL : api_error(code, "making %s", path);
}
