/* stackout symbolize: names a recording's frames from debug files, and keeps the names in it. */
#include "cli/commands/symbolize.h"

#include <errno.h>

#include "analysis/resymbolize.h"
#include "base/shell.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/options/recording_path.h"
#include "os/file_replacement.h"
#include "os/os.h"
#include "os/standard_input.h"
#include "recording/amendment.h"
#include "report/number.h"

enum {
    OPTION_OUTPUT,
    OPTION_FORCE,
};

static const struct option_definition definitions[] = {
    {OPTION_OUTPUT, 'o', "output", "FILE", "write there, and leave the recording as it is", false},
    {OPTION_FORCE, 0, "force", NULL, "replace that FILE if it exists", false},
    SYMBOL_OPTION_DEFINITIONS,
};

static const struct command_syntax syntax = {
    .introduction = "Usage: stackout symbolize FILE... [OPTIONS]\n\n"
                    "Names a recording's frames from PDBs and debug files, and keeps the names in\n"
                    "it, so that later commands need no symbols.\n",
    .options = definitions,
    .option_count = COUNT_OF(definitions),
    .examples = "Examples:\n"
                "  stackout symbolize orders.stackout --symbols pdbs --symbol-server microsoft\n"
                "  stackout symbolize shop.stackout --symbols debug -o named.stackout\n",
    .takes_files = true,
};

struct job {
    const struct symbolize_request *request;
    char *source;
    struct file_status status; /* of the source, before it was read */
    bool is_in_place;
    struct recording recording;
    struct amendment amendment;
    struct log search_log;
    struct log outcome_log;
};

static void job_deinit(struct job *job)
{
    amendment_deinit(&job->amendment);
    recording_deinit(&job->recording);
    free(job->source);
}

static void on_search_message(struct log *log, enum log_level level, const char *message)
{
    struct job *job = CONTAINER_OF(log, struct job, search_log);
    array_push(&job->amendment.log, heap_format("symbolize: %s", message));
    console_log_warnings(log, level, message);
}

static void on_outcome_message(struct log *log, enum log_level level, const char *message)
{
    const struct job *job = CONTAINER_OF(log, struct job, outcome_log);
    (job->request->is_quiet ? console_log_warnings : console_log_all)(log, level, message);
}

static struct error *still_written(void)
{
    return error_add(error_new("it is still being written"), "wait until that has ended");
}

static struct error *check_output(const struct symbolize_request *request)
{
    if (!os_file_exists(request->output))
        return NULL;
    if (os_is_folder(request->output))
        return error_add(error_new("it is a folder"), "give -o the name of a file");
    if (!request->replaces_output)
        return error_add(error_new("it exists"), "choose another name, or add --force");
    if (!os_file_status(request->output, &(struct file_status){0}))
        return error_new("it is a device, a pipe or a broken link, not a file");
    return file_replacement_has_writer(request->output) ? still_written() : NULL;
}

/* Checked just before the source is replaced, since downloads may have taken minutes. */
static struct error *check_unchanged(const struct job *job)
{
    struct file_status status;
    if (os_file_status(job->source, &status) && status.size == job->status.size &&
        status.changed == job->status.changed)
        return NULL;
    return error_add(error_new("it has changed since it was read"), "run this command again");
}

static struct error *fill(const struct job *job, FILE *file, const char *path)
{
    TRY(amendment_write(&job->amendment, file));
    if (job->is_in_place)
        TRY(file_replacement_inherit(file, path, job->source));
    return file_replacement_sync(file);
}

/* The new file takes the place of `target` only once it is whole. */
static struct error *save(const struct job *job, const char *target)
{
    AUTO_FREE char *temporary = heap_format("%s.%u.tmp", target, (unsigned)os_thread_id());
    FILE *file;
    TRY(os_file_create_private(temporary, true, &file));
    struct error *error = fill(job, file, temporary);
    if (fclose(file) != 0 && !error)
        error = error_system(errno, "writing it");
    error = error ?: check_unchanged(job);
    error = error ?: os_file_rename(temporary, target);
    if (error)
        os_file_remove(temporary);
    return error;
}

static struct error *save_in_place(const struct job *job)
{
    AUTO_FREE char *target = file_replacement_resolve(job->source);
    struct error *error = save(job, target);
    if (!error)
        return NULL;
    error = error_wrap(error, "cannot add names to %s, which is unchanged", job->source);
    if (error->code == ENOSPC)
        return error_add(error, "free as much space as the recording takes");
    AUTO_FREE char *quoted = shell_quote_path(job->request->path, "FILE");
    return error->code
               ? error_add(error, "write a copy: stackout symbolize %s --symbols DIR -o FILE",
                           quoted)
               : error;
}

static struct error *read_source(struct job *job)
{
    bool is_file = os_file_status(job->source, &job->status);
    if (standard_input_is_named(job->source) || (!is_file && os_file_exists(job->source)))
        return error_add(error_usage("%s is not a recording's file", job->source),
                         "name each file, as in: stackout symbolize FOLDER/*.stackout");
    recording_deinit(&job->recording);
    TRY(recording_read(job->source, NULL, &job->recording));
    const struct recording *recording = &job->recording;
    struct error *error = recording->damage && file_replacement_has_writer(job->source)
                              ? still_written()
                              : amendment_check(recording);
    if (error) {
        AUTO_FREE char *quoted = shell_quote_path(job->request->path, "FILE");
        return error_add(error_wrap(error, "cannot add names to %s", job->source),
                         "to see names without keeping them: stackout report %s --symbols DIR",
                         quoted);
    }
    if (recording->damage)
        console_warning("%s is incomplete, so only its intact part gets names: %s", job->source,
                        recording->damage);
    return NULL;
}

static void print_totals(const struct job *job)
{
    const struct recording *recording = &job->recording;
    uint64_t total = 0, named = 0;
    array_each (frame, &recording->frames) {
        total += frame->frame.module != 0;
        named += frame->name.count > 0;
    }
    const char *path = job->is_in_place ? job->request->path : job->request->output;
    bool is_saved = !job->is_in_place || job->amendment.frames.count;
    console_note("%s %s: %s of its %s addresses have names", is_saved ? "saved" : "did not change",
                 path, number_count(named).text, number_count(total).text);
}

struct error *symbolize_run(const struct symbolize_request *request, struct symbol_options *symbols)
{
    CLEANUP(job_deinit)
    struct job job = {request, recording_locate(request->path), .search_log = {on_search_message},
                      .outcome_log = {on_outcome_message}};
    job.is_in_place = !request->output || os_file_is_same(request->output, job.source);
    struct error *error = job.is_in_place ? NULL : check_output(request);
    if (error)
        return error_wrap(error, "cannot write %s", request->output);
    TRY(read_source(&job));

    job.amendment = (struct amendment){.path = job.source, .recording = &job.recording};
    struct symbol_search search = symbol_options_search(symbols);
    search.log = &job.search_log;
    resymbolize_apply(&job.recording, &search, &job.outcome_log, &job.amendment.frames);
    if (!job.is_in_place && (error = save(&job, request->output)))
        return error_wrap(error, "cannot write %s", request->output);
    if (job.is_in_place && job.amendment.frames.count)
        TRY(save_in_place(&job));
    if (!request->is_quiet)
        print_totals(&job);
    return NULL;
}

struct error *command_symbolize(int argc, char **argv)
{
    CLEANUP(command_line_deinit) struct command_line line = {0};
    CLEANUP(symbol_options_deinit) struct symbol_options symbols = {0};
    struct symbolize_request request = {0};
    TRY(options_parse(&syntax, argc, argv, &line));
    array_each (option, &line.options) {
        request.replaces_output |= option->id == OPTION_FORCE;
        TRY(option->id == OPTION_OUTPUT ? recording_path_read(option, &request.output)
                                        : symbol_options_take(&symbols, option));
    }
    if (!line.operands.count)
        return error_usage("name the recording to add names to");
    if (line.operands.count == 1) {
        request.path = line.operands.items[0];
        return symbolize_run(&request, &symbols);
    }
    if (request.output)
        return error_usage("-o goes with one recording; without it, each is changed in place");
    size_t failures = 0;
    array_each (path, &line.operands) {
        request.path = *path;
        struct error *error = symbolize_run(&request, &symbols);
        if (error)
            console_error(error);
        failures += error != NULL;
        error_free(error);
    }
    return failures ? error_new("%s of the %s recordings got no names", number_count(failures).text,
                                number_count(line.operands.count).text)
                    : NULL;
}
