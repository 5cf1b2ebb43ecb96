/* Services, as the service manager knows them. We only ever ask it questions. */
#pragma once

#include "os/windows/api.h"

struct service {
    SC_HANDLE manager;
    char *name; /* its key, as the manager spells it */
};

/* Finds a service that is running, by its key or its display name. It needs service_deinit even
 * after an error. */
MUST_CHECK struct error *service_init(struct service *service, const char *name);
void service_deinit(struct service *service);

/* The process that hosts it now, or 0. */
uint32_t service_pid(const struct service *service);

/* The longest wait, in nanoseconds, before the manager restarts it after a failure. */
uint64_t service_restart_delay(const struct service *service);

/* Whether a service of that key is installed and stopped. */
bool service_is_stopped(const char *key);

/* The services that run, each with its process. A zeroed one is empty. */
struct service_list {
    ENUM_SERVICE_STATUS_PROCESSW *items;
    DWORD count;
};

/* It stays empty if the manager refuses us. */
void service_list_take(struct service_list *services);
void service_list_deinit(struct service_list *services);

/* The keys of a process's services but for `except`, which may be NULL, with commas between them.
 * The caller frees it. NULL if there are none. */
char *service_list_names(const struct service_list *services, uint32_t pid, const char *except);
