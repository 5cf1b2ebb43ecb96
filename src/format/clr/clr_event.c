/* Event ids, payloads and flags are those of src/coreclr/vm/ClrEtwAll.man in dotnet/runtime: the
 * templates MethodLoadUnloadVerbose and ModuleLoadUnload, and MethodFlagsMap. */
#include "format/clr/clr_event.h"

#include "base/utf16.h"

enum {
    METHOD_DYNAMIC = 0x1,
    METHOD_JITTED = 0x8,
    METHOD_HELPER = 0x10,
};

static const struct {
    uint16_t id;
    bool is_rundown;
    enum clr_subject subject;
    enum clr_phase phase;
} kinds[] = {
    {143, false, CLR_METHOD, CLR_BEGUN},      /* MethodLoadVerbose */
    {144, false, CLR_METHOD, CLR_ENDED},      /* MethodUnloadVerbose */
    {143, true, CLR_METHOD, CLR_FOUND},       /* MethodDCStartVerbose */
    {144, true, CLR_METHOD, CLR_FOUND},       /* MethodDCEndVerbose */
    {139, false, CLR_METHOD, CLR_FOUND},      /* the last two, */
    {140, false, CLR_METHOD, CLR_FOUND},      /* in CLR 2 */
    {152, false, CLR_MODULE, CLR_BEGUN},      /* ModuleLoad */
    {153, false, CLR_MODULE, CLR_ENDED},      /* ModuleUnload */
    {153, true, CLR_MODULE, CLR_FOUND},       /* ModuleDCStart */
    {154, true, CLR_MODULE, CLR_FOUND},       /* ModuleDCEnd */
    {149, false, CLR_MODULE, CLR_FOUND},      /* the last two, */
    {150, false, CLR_MODULE, CLR_FOUND},      /* in CLR 2 */
    {146, true, CLR_RUNDOWN_END, CLR_FOUND},  /* DCEndComplete */
    {136, false, CLR_RUNDOWN_END, CLR_FOUND}, /* the same, in CLR 2 */
};

static const char *read_method_name(struct cursor *payload, struct buffer *text)
{
    utf16_append(payload, text);
    /* Those are the types of the runtime's own helpers, and of methods that have no type. */
    if (!strcmp(buffer_string(text), "NULL") || !strcmp(buffer_string(text), "dynamicClass"))
        text->size = 0;
    if (text->size)
        buffer_append_byte(text, '.');
    utf16_append(payload, text);
    return buffer_string(text);
}

static void read_method(struct cursor *payload, struct buffer *text, struct clr_event *event)
{
    cursor_u64(payload);
    event->module_id = cursor_u64(payload);
    event->start = cursor_u64(payload);
    event->end = event->start + cursor_u32(payload);
    cursor_u32(payload);
    uint32_t flags = cursor_u32(payload);
    event->name = read_method_name(payload, text);
    event->kind = flags & (METHOD_JITTED | METHOD_DYNAMIC) ? CODE_COMPILED : CODE_PRECOMPILED;
    if (flags & METHOD_HELPER || strncmp(event->name, "IL_STUB_", strlen("IL_STUB_")) == 0)
        event->kind = CODE_STUB;
}

static void read_module(struct cursor *payload, struct buffer *text, struct clr_event *event)
{
    event->module_id = cursor_u64(payload);
    cursor_bytes(payload, 16);
    utf16_append(payload, text);
    event->name = buffer_string(text);
    for (const char *at = event->name; *at; at++)
        event->name = *at == '\\' || *at == '/' ? at + 1 : event->name;
}

bool clr_event_read(bool is_rundown, uint32_t id, struct cursor payload, struct buffer *text,
                    struct clr_event *event)
{
    *event = (struct clr_event){.name = ""};
    for (size_t index = 0; index < COUNT_OF(kinds) && !event->subject; index++) {
        if (kinds[index].id == id && kinds[index].is_rundown == is_rundown)
            *event = (struct clr_event){kinds[index].subject, kinds[index].phase, .name = ""};
    }
    text->size = 0;
    if (event->subject == CLR_METHOD)
        read_method(&payload, text, event);
    else if (event->subject == CLR_MODULE)
        read_module(&payload, text, event);
    return !payload.failed;
}
