#include "agent/loss_note.h"

#include <inttypes.h>
#include <string.h>

#include "agent/spool_entry.h"
#include "os/folder.h"

#define PREFIX "loss-"

static char *path_of(const struct loss_note *note, struct collect_loss loss)
{
    return heap_format("%s/" PREFIX "%" PRIu64 "-%" PRIu64, note->folder, loss.time, loss.samples);
}

void loss_note_init(struct loss_note *note, const char *agent_folder)
{
    *note = (struct loss_note){.folder = heap_format("%s/" SPOOL_MARKERS, agent_folder)};
    AUTO_ARRAY folder_names names = folder_list(note->folder);
    array_each (name, &names) {
        if (strncmp(*name, PREFIX, strlen(PREFIX)) == 0) {
            char *rest;
            note->loss.time = strtoull(*name + strlen(PREFIX), &rest, 10);
            note->loss.samples = *rest ? strtoull(rest + 1, NULL, 10) : 0;
        }
        free(*name);
    }
    loss_note_save(note, note->loss);
}

void loss_note_save(struct loss_note *note, struct collect_loss loss)
{
    AUTO_FREE char *old_path = path_of(note, note->loss);
    AUTO_FREE char *path = path_of(note, loss);
    AUTO_FCLOSE FILE *file = NULL;
    struct error *error = NULL;
    if (!os_file_exists(old_path))
        error = os_file_create_private(path, false, &file);
    else if (strcmp(old_path, path) != 0)
        error = os_file_rename(old_path, path);
    /* The next interval tries again. */
    note->loss = error ? note->loss : loss;
    error_free(error);
}

void loss_note_deinit(struct loss_note *note)
{
    free(note->folder);
}
