/* The stop requests of os/os.h: Ctrl-C, a closed console, signing out and the service manager. */
#include <pthread.h>
#include <stdatomic.h>

#include "os/os.h"
#include "os/windows/api.h"

enum {
    /* Windows ends us five seconds after the window closes; see HandlerRoutine's timeouts. */
    GRACE_MILLISECONDS = 3500,
    HANDLER_MILLISECONDS = 1000,
};

/* Windows calls the handler on a thread of its own, with no argument of ours. */
static atomic_bool *stop_request(void)
{
    static atomic_bool requested;
    return &requested;
}

void api_request_stop(void)
{
    *stop_request() = true;
}

typedef void (*callback)(void);

static _Atomic(callback) *termination_handler(void)
{
    static _Atomic(callback) slot;
    return &slot;
}

void api_set_termination_handler(callback handler)
{
    *termination_handler() = handler;
}

/* The main thread ends the process once it has finished the recording. */
static void stop_before_closing(void)
{
    api_request_stop();
    Sleep(GRACE_MILLISECONDS);
    callback handler = *termination_handler();
    if (handler)
        handler();
    Sleep(HANDLER_MILLISECONDS);
}

/* Importing user32.dll would make every run, a service's too, need a desktop. */
#define USER32(name) ((__typeof__(&(name)))api_find(L"user32.dll", #name))

/* Signing out ends a console program without calling its control handler. Only windows get
 * WM_ENDSESSION, so there is a hidden one, except in session 0, which never ends. */
static LRESULT CALLBACK on_message(HWND window, UINT message, WPARAM first, LPARAM second)
{
    if (message == WM_ENDSESSION && first)
        stop_before_closing();
    /* "taskkill" without /f asks a program's windows to close. */
    if (message == WM_CLOSE) {
        api_request_stop();
        return 0;
    }
    return USER32(DefWindowProcW)(window, message, first, second);
}

static void *serve_window(void *unused)
{
    (void)unused;
    if (!USER32(CreateWindowExW))
        return NULL;
    WNDCLASSW class = {.lpfnWndProc = on_message, .lpszClassName = L"stackout"};
    USER32(RegisterClassW)(&class);
    HWND window = USER32(CreateWindowExW)(0, class.lpszClassName, class.lpszClassName, 0, 0, 0, 0,
                                          0, NULL, NULL, NULL, NULL);
    if (!window)
        return NULL;
    for (MSG message; USER32(GetMessageW)(&message, NULL, 0, 0) > 0;)
        USER32(DispatchMessageW)(&message);
    return NULL;
}

static BOOL CALLBACK create_window_thread(INIT_ONCE *once, void *unused, void **result)
{
    (void)unused;
    (void)once;
    (void)result;
    pthread_t thread;
    if (api_login_session() && !pthread_create(&thread, NULL, serve_window, NULL))
        CloseHandle(thread);
    return TRUE;
}

void api_watch_sign_out(void)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, create_window_thread, NULL, NULL);
}

static BOOL WINAPI on_control(DWORD event)
{
    /* A recording that was started as a service or a task outlives the users' sessions. */
    if (event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT)
        api_request_stop();
    else if (event != CTRL_LOGOFF_EVENT || api_login_session())
        stop_before_closing();
    return TRUE;
}

void os_stop_requests_catch(void)
{
    SetConsoleCtrlHandler(on_control, TRUE);
}

void os_stop_requests_release(void)
{
    SetConsoleCtrlHandler(on_control, FALSE);
    *stop_request() = false;
}

bool os_stop_requested(void)
{
    return atomic_exchange(stop_request(), false);
}

/* A console has no Ctrl-Z. */
bool os_suspension_requested(void)
{
    return false;
}

void os_suspend(void)
{
}
