/* Turns the events of a .NET Framework's feed into the names of code. */
#pragma once

#include "runtime/dotnet/feed.h"
#include "runtime/jit_map.h"

/* Start from the borrowed fields of `names`, and the feed, which it owns. */
struct framework_names {
    struct jit_map names;
    struct feed *feed;     /* NULL if it could not be opened */
    struct buffer events;  /* that wait for the end of the rundown */
    struct map assemblies; /* the runtime's id of a module -> its file's name, which it owns */
};

/* Takes what the feed has. The last call ends the feed, and fills every token. */
void framework_names_update(struct framework_names *self, bool is_last);

void framework_names_deinit(struct framework_names *self);
