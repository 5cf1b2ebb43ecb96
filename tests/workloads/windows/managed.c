/* Stands in for a .NET process. It loads a library, and then main calls generated code at CODE,
 * which calls more at CODE + 0x100. Given a file, it serves that as the rundown of a diagnostics
 * port. Usage: managed LIBRARY [STREAM] */
#include <string.h>

#include "workload.h"

#define CODE ((unsigned char *)0x20000000)

#ifdef _WIN64
#define ENTER 0x55, 0x48, 0x89, 0xe5
#else
#define ENTER 0x55, 0x90, 0x89, 0xe5
#endif

/* call CODE + 0x100; leave; ret */
static const unsigned char outer[] = {ENTER, 0xe8, 0xf7, 0, 0, 0, 0xc9, 0xc3};
/* mov ecx, 1 << 24; 1: dec ecx; jnz 1b; leave; ret */
static const unsigned char inner[] = {ENTER, 0xb9, 0, 0, 0, 1, 0xff, 0xc9, 0x75, 0xfc, 0xc9, 0xc3};

/* The first connection is the lasting session, the second the rundown's, and the others stop them.
 */
static DWORD WINAPI serve(void *path)
{
    static char bytes[1 << 16];
    static const char accepted[28] = "DOTNET_IPC_V1\0\x1c\0\xff\0\0\0\x01";
    char name[64];
    snprintf(name, sizeof(name), "\\\\.\\pipe\\dotnet-diagnostic-%lu", GetCurrentProcessId());
    HANDLE sessions[2];
    for (int count = 0; count < 4; count++) {
        HANDLE pipe = CreateNamedPipeA(name, PIPE_ACCESS_DUPLEX, 0, 8, 1 << 16, 1 << 16, 0, NULL);
        DWORD size;
        ConnectNamedPipe(pipe, NULL);
        ReadFile(pipe, bytes, sizeof(bytes), &size, NULL);
        WriteFile(pipe, accepted, sizeof(accepted), &size, NULL);
        if (count < 2) {
            sessions[count] = pipe;
            continue;
        }
        HANDLE file =
            CreateFileA(path, GENERIC_READ, FILE_SHARE_READ, NULL, OPEN_EXISTING, 0, NULL);
        ReadFile(file, bytes, sizeof(bytes), &size, NULL);
        WriteFile(sessions[3 - count], bytes, size, &size, NULL);
    }
    return 0;
}

int main(int count, char **arguments)
{
    if (count < 2 || !LoadLibraryA(arguments[1]) ||
        !VirtualAlloc(CODE, 4096, MEM_RESERVE | MEM_COMMIT, PAGE_EXECUTE_READWRITE))
        return 1;
    memcpy(CODE, outer, sizeof(outer));
    memcpy(CODE + 0x100, inner, sizeof(inner));
    if (count > 2)
        CreateThread(NULL, 0, serve, arguments[2], 0, NULL);
    workload_ready();
    for (;;)
        ((void (*)(void))CODE)();
}
