/* Our own token: what it may do, and how to keep an object to ourselves. */
#pragma once

#include "os/windows/api.h"

/* Turns a privilege on, such as SE_DEBUG_NAME. False if our token does not hold it. */
bool security_enable_privilege(const wchar_t *name);

/* Whether we run as an administrator, with the full token that "Run as administrator" gives. */
bool security_is_elevated(void);

/* The result starts with a TOKEN_USER, and the caller frees it. NULL if it cannot be read. */
TOKEN_USER *security_user_of(HANDLE process);

/* Whether it is our own account, the administrators or the system. False for NULL. */
bool security_is_trusted_account(PSID account);

/* Gives access to our own account, the administrators and the system alone. */
MUST_CHECK struct error *security_attributes_init_private(SECURITY_ATTRIBUTES *attributes);
void security_attributes_deinit(SECURITY_ATTRIBUTES *attributes);
