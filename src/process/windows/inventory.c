#include "process/inventory.h"

#include "os/windows/security.h"
#include "process/windows/app_pool.h"
#include "process/windows/process_snapshot.h"
#include "process/windows/service.h"
#include "process/windows/traits.h"

struct account {
    TOKEN_USER *user;
    const char *name; /* borrowed from an entry */
};

typedef ARRAY(struct account) account_list;

const bool inventory_has_windows_facts = true;

/* Each is looked up once, since a domain controller may be slow or out of reach. */
static char *account_of(uint32_t pid, account_list *known)
{
    AUTO_HANDLE HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid);
    TOKEN_USER *user = process ? security_user_of(process) : NULL;
    if (!user)
        return NULL;
    array_each (account, known) {
        if (EqualSid(account->user->User.Sid, user->User.Sid)) {
            free(user);
            return heap_string(account->name);
        }
    }
    char *name = traits_account_name(user->User.Sid);
    array_push(known, (struct account){user, name});
    return name;
}

/* False if more rights would tell more. */
static bool describe_program(const signature_list *signatures, struct inventory_entry *entry)
{
    CLEANUP(remote_close) struct remote remote;
    error_free(remote_open_any(entry->pid, &remote));
    if (!remote.handle)
        return false;
    entry->bits = remote.word_size * 8U;
    if (remote.barrier) {
        entry->runtime = remote.barrier == REMOTE_KERNEL_ONLY ? "kernel" : NULL;
        return true;
    }
    entry->runtime = traits_runtime(&remote, signatures);
    entry->command = traits_command_line(&remote);
    if (entry->command && api_same_name(entry->name, APP_POOL_WORKER))
        entry->pool = app_pool_of(entry->command);
    return true;
}

struct error *inventory_take(struct inventory *inventory, const signature_list *signatures)
{
    *inventory = (struct inventory){0};
    security_enable_privilege(SE_DEBUG_NAME);
    CLEANUP(process_snapshot_deinit) struct process_snapshot snapshot = {0};
    TRY(process_snapshot_take(&snapshot));
    CLEANUP(service_list_deinit) struct service_list services;
    service_list_take(&services);
    AUTO_ARRAY account_list accounts = {0};
    array_each (process, &snapshot.entries) {
        if (process->pid == IDLE_PID || process->pid == GetCurrentProcessId())
            continue;
        struct inventory_entry entry = {
            .pid = process->pid,
            .name = process_snapshot_name(process),
            .account = account_of(process->pid, &accounts),
            .session = process->session,
            .service = service_list_names(&services, process->pid, NULL),
        };
        inventory->refused += !describe_program(signatures, &entry);
        array_push(&inventory->entries, entry);
    }
    array_each (account, &accounts)
        free(account->user);
    return NULL;
}
