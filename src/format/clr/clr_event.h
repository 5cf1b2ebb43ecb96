/* The .NET runtime's events on methods and modules, as ETW delivers them. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "model/frame.h"

/* The module of the CLR's generated code, in a live process as in a trace. */
#define CLR_MODULE_INITIALIZER \
    { \
        .kind = MODULE_JIT, .path = "[dotnet]", .runtime = 2 \
    }

enum clr_subject {
    CLR_OTHER,
    CLR_METHOD,
    CLR_MODULE,
    CLR_RUNDOWN_END,
};

enum clr_phase {
    CLR_BEGUN,
    CLR_FOUND, /* in a rundown */
    CLR_ENDED,
};

struct clr_event {
    enum clr_subject subject;
    enum clr_phase phase;
    uint64_t module_id;
    uint64_t start;
    uint64_t end;
    enum code_kind kind;
    const char *name; /* such as "Shop.Checkout", or a module's file name, which may be "" */
};

/* The name lies in `text`. False if the payload is malformed. */
bool clr_event_read(bool is_rundown, uint32_t id, struct cursor payload, struct buffer *text,
                    struct clr_event *event);
