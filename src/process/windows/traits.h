/* Another process's command line, runtime and account. The caller frees what is not constant. */
#pragma once

#include "process/signature.h"
#include "process/windows/remote.h"

/* NULL if it cannot be read, as in a process's first moments. */
char *traits_command_line(const struct remote *remote);

/* The key of the first signature that any of its modules matches, or else "native". */
const char *traits_runtime(const struct remote *remote, const signature_list *signatures);

/* Such as "IIS APPPOOL\Shop". A lookup may have to ask a domain controller. */
NEVER_NULL char *traits_account_name(PSID account);
