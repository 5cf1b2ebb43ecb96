/* The accounts that we act for: our own, root, and under sudo the invoking user. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool account_is_trusted(uid_t user);

/* Under sudo, makes the invoking user the owner of what the descriptor leads to. */
void account_give_to_invoker(int fd);
