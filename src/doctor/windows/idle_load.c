#include "doctor/windows/idle_load.h"

static DWORD WINAPI spin(void *argument)
{
    const struct idle_load *load = argument;
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_IDLE);
    while (!load->is_over)
        continue;
    return 0;
}

void idle_load_start(struct idle_load *load, unsigned thread_count)
{
    *load = (struct idle_load){0};
    while (thread_count--) {
        HANDLE thread = CreateThread(NULL, 0, spin, load, 0, NULL);
        if (thread)
            array_push(&load->threads, thread);
    }
}

void idle_load_stop(struct idle_load *load)
{
    load->is_over = true;
    array_each (thread, &load->threads) {
        /* It has to run in order to end. */
        SetThreadPriority(*thread, THREAD_PRIORITY_NORMAL);
        WaitForSingleObject(*thread, INFINITE);
        CloseHandle(*thread);
    }
    array_deinit(&load->threads);
}
