/* Finds the method that .NET's JIT has put at an address, with no help from the runtime.
 *
 * The word before a method's code points to its header, which has its MethodDesc, and on x64 its
 * unwind information. */
#pragma once

#include "runtime/dotnet/managed_code.h"

/* NULL for a stub. The caller owns the result. */
struct managed_code *jit_header_find(struct live_process *process, uint64_t address);

/* False once the code has been freed or replaced. */
bool jit_header_holds(struct live_process *process, const struct managed_code *code);
