#include "machine.h"

#include "os/os.h"

char *fake_path(const char *name)
{
    AUTO_FREE char *folder = os_environment("FAKE_ETW");
    return heap_format("%s\\%s", folder ? folder : ".", name);
}

/* Returns how many bytes it read. */
static size_t load(const char *name, void *bytes, size_t size)
{
    AUTO_FREE char *path = fake_path(name);
    AUTO_FCLOSE FILE *file = NULL;
    error_free(os_file_open(path, &file));
    return file ? fread(bytes, 1, size, file) : 0;
}

static void save(const char *name, const void *bytes, size_t size)
{
    AUTO_FREE char *path = fake_path(name);
    AUTO_FCLOSE FILE *file = NULL;
    error_free(os_file_create_output(path, &file));
    if (!file || fwrite(bytes, 1, size, file) != size)
        abort();
}

ULONG fake_get(const char *setting)
{
    char text[16] = "";
    load(setting, text, sizeof(text) - 1);
    return strtoul(text, NULL, 10);
}

void fake_set(const char *setting, ULONG value)
{
    AUTO_FREE char *text = heap_format("%lu", value);
    save(setting, text, strlen(text));
}

bool fake_session_load(const wchar_t *name, struct fake_session *session)
{
    AUTO_FREE char *file = heap_format("%ls.session", name);
    return load(file, session, sizeof(*session)) == sizeof(*session);
}

void fake_session_save(const wchar_t *name, const struct fake_session *session)
{
    AUTO_FREE char *file = heap_format("%ls.session", name);
    save(file, session, sizeof(*session));
}

void fake_session_remove(const wchar_t *name)
{
    AUTO_FREE char *file = heap_format("%ls.session", name);
    AUTO_FREE char *path = fake_path(file);
    os_file_remove(path);
}

bool fake_session_name(size_t index, wchar_t name[MAX_PATH])
{
    AUTO_FREE char *pattern = fake_path("*.session");
    AUTO_FREE wchar_t *wide = api_path(pattern);
    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileW(wide, &found);
    if (search == INVALID_HANDLE_VALUE)
        return false;
    while (index && FindNextFileW(search, &found))
        index--;
    FindClose(search);
    *wcsrchr(found.cFileName, L'.') = 0;
    memcpy(name, found.cFileName, sizeof(found.cFileName));
    return !index;
}

char *fake_walk_setting(const GUID *provider, unsigned opcode)
{
    return heap_format("walks_%08lx_%u", provider->Data1, opcode);
}
