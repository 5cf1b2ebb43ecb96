/* Names a method of .NET 6 to 10 from its MethodDesc, as the runtime's own events spell it. */
#pragma once

#include "model/frame.h"
#include "runtime/dotnet/metadata.h"

enum {
    DOTNET_OLDEST_VERSION = 6,
    DOTNET_NEWEST_VERSION = 10,
};

/* What has been detected of one process's runtime. It starts zeroed. */
struct clr_layout {
    uint32_t version; /* the runtime's major version, or 0 until it is known */
    /* These offsets differ between systems, and count words: */
    unsigned module_name;
    unsigned module_assembly;
    unsigned assembly_importer;
    struct map permanent_modules; /* those known never to be unloaded */
};

/* It owns its texts. */
struct method_name {
    char *function; /* such as "Shop.Cart`1[System.__Canon].Sort" */
    char *module;
    enum code_kind kind;
    bool may_be_freed; /* it is a dynamic method, or depends on a collectible assembly */
};

/* Detects the layout from the core library, which it finds by following the parents of the method's
 * class up to System.Object. */
void clr_layout_detect(struct clr_layout *layout, struct metadata_reader *reader, uint64_t method);
void clr_layout_deinit(struct clr_layout *layout);

static inline bool clr_layout_is_supported(const struct clr_layout *layout)
{
    return layout->version >= DOTNET_OLDEST_VERSION && layout->version <= DOTNET_NEWEST_VERSION;
}

/* The name is zeroed unless all that leads to it is consistent. */
struct method_name method_desc_name(struct clr_layout *layout, struct metadata_reader *reader,
                                    uint64_t method);
void method_name_deinit(struct method_name *name);

/* Appends the name of a type, such as "Shop.Cart". False for an array, and for what is no type. */
bool method_table_append_name(struct clr_layout *layout, struct metadata_reader *reader,
                              uint64_t type, struct buffer *text);
