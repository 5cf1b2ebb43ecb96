/* A server whose time goes 50/30/20 to parse, compute and reply, beside two idle threads. With the
 * argument "service" it runs under the service manager. It ignores all others. */
#include <string.h>

#include "service.h"
#include "workload.h"

enum {
    TENTH = 9000,
};

static FRAME void parse(void)
{
    workload_spin(5 * TENTH);
}

static FRAME void compute(void)
{
    workload_spin(3 * TENTH);
}

static FRAME void reply(void)
{
    workload_spin(2 * TENTH);
}

static FRAME DWORD WINAPI serve(void *unused)
{
    (void)unused;
    for (;;) {
        parse();
        compute();
        reply();
    }
}

static FRAME DWORD WINAPI idle(void *event)
{
    if (event)
        WaitForSingleObject(event, INFINITE);
    Sleep(INFINITE);
    return 0;
}

static void start_threads(void)
{
    CreateThread(NULL, 0, idle, NULL, 0, NULL);
    CreateThread(NULL, 0, idle, CreateEventW(NULL, TRUE, FALSE, NULL), 0, NULL);
    CreateThread(NULL, 0, serve, NULL, 0, NULL);
}

static void WINAPI run_service(DWORD count, wchar_t **arguments)
{
    (void)count;
    service_begin(arguments[0], start_threads);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "service") == 0)
        return !StartServiceCtrlDispatcherW((SERVICE_TABLE_ENTRYW[]){{L"", run_service}, {0}});
    start_threads();
    workload_ready();
    Sleep(INFINITE);
}
