#include "cli/options/event_options.h"

#include <ctype.h>
#include <string.h>

#include "base/suggest.h"
#include "capture/counters/counters.h"
#include "cli/output.h"

enum {
    MAX_EVENTS = 64,
    MAX_SUGGESTIONS = 4,
    NAME_WIDTH = 40,
};

struct suggestions {
    struct counter_visitor visitor;
    const char *typed;
    struct {
        char *name;
        size_t distance;
    } best[MAX_SUGGESTIONS + 1]; /* the nearest first; the last is room to work in */
};

static bool contains_in_any_case(const char *name, const char *part)
{
    for (; *name; name++) {
        size_t same = 0;
        while (part[same] &&
               tolower((unsigned char)name[same]) == tolower((unsigned char)part[same]))
            same++;
        if (!part[same])
            return true;
    }
    return false;
}

static void offer(struct counter_visitor *visitor, const char *name, const char *description)
{
    (void)description;
    struct suggestions *found = CONTAINER_OF(visitor, struct suggestions, visitor);
    struct suggestion suggestion = {.typed = found->typed};
    suggestion_offer(&suggestion, name);
    if (!suggestion.best && !contains_in_any_case(name, found->typed))
        return;
    size_t distance = suggestion.best ? suggestion.distance : strlen(name);
    size_t place = MAX_SUGGESTIONS;
    for (; place && (!found->best[place - 1].name || found->best[place - 1].distance > distance);
         place--)
        found->best[place] = found->best[place - 1];
    found->best[place].name = heap_string(name);
    found->best[place].distance = distance;
    free(found->best[MAX_SUGGESTIONS].name);
}

static struct error *refuse(const char *name, const char *problem)
{
    struct error *error = error_usage("cannot use the event '%s': %s", name, problem);
    struct suggestions found = {{offer}, .typed = name};
    counters_list(&found.visitor);
    CLEANUP(buffer_deinit) struct buffer list = {0};
    for (size_t index = 0; index < MAX_SUGGESTIONS && found.best[index].name; index++) {
        buffer_format(&list, "%s%s", index ? ", " : "", found.best[index].name);
        free(found.best[index].name);
    }
    if (list.size)
        error = error_add(error, "did you mean %s?", buffer_string(&list));
    return error_add(error, "to list them all: stackout record --list-events");
}

struct error *event_options_take(struct event_options *events, const struct option_use *option)
{
    for (const char *at = option->value;; at++) {
        size_t length = strcspn(at, ",");
        if (!length)
            return error_usage("%s takes names with one comma between them, not '%s'", option->flag,
                               option->value);
        if (events->names.count == MAX_EVENTS)
            return error_usage("%s takes at most %d events", option->flag, MAX_EVENTS);
        char *name = heap_format("%.*s", (int)length, at);
        array_push(&events->names, name);
        const char *problem = counters_check_name(name);
        if (problem)
            return refuse(name, problem);
        at += length;
        if (!*at)
            return NULL;
    }
}

void event_options_deinit(struct event_options *events)
{
    array_each (name, &events->names)
        free(*name);
    array_deinit(&events->names);
}

struct listing {
    struct counter_visitor visitor;
    struct buffer text;
};

static void add_line(struct counter_visitor *visitor, const char *name, const char *description)
{
    buffer_format(&CONTAINER_OF(visitor, struct listing, visitor)->text, "%-*s  %.*s\n", NAME_WIDTH,
                  name, (int)strcspn(description, "\n"), description);
}

struct error *event_options_list(void)
{
    struct listing listing = {.visitor = {add_line}};
    counters_list(&listing.visitor);
    struct error *error = listing.text.size
                              ? output_write(NULL, &listing.text)
                              : error_new("there are no events here: stackout has the timer only");
    buffer_deinit(&listing.text);
    return error;
}
