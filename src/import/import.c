/* The trace is read twice, since it names much of its code only at its end. */
#include "import/import.h"

#include <inttypes.h>

#include "collect/sampler.h"
#include "format/etl/etw_switch_batch.h"
#include "format/etl/events/etw_contents.h"
#include "format/etl/events/etw_losses.h"
#include "format/etl/events/etw_samples.h"
#include "import/process_filter.h"
#include "import/trace_input.h"
#include "import/trace_load.h"
#include "os/os.h"
#include "os/standard_input.h"
#include "symbol/pe/store/store_path.h"

#define HOW_TO_SAMPLE \
    "run \"stackout record --system\" on that machine, or trace it with \"wpr -start CPU\", " \
    "\"PerfView collect\" or \"xperf -on PROC_THREAD+LOADER+PROFILE -stackwalk Profile\""
#define HOW_TO_SEE_WAITS \
    "run \"stackout record --system -a waits\" on that machine, or trace it with \"wpr -start " \
    "CPU\", \"PerfView collect /threadTime\" or \"xperf -on " \
    "PROC_THREAD+LOADER+PROFILE+CSWITCH+DISPATCHER -stackwalk Profile+CSwitch+ReadyThread\""

enum {
    SAMPLES_PER_FLUSH = 1 << 16,
};

struct import {
    const struct import_options *options;
    struct symbol_search search;
    struct trace_input input;
    struct etl_merge *records;
    ARRAY(const char *) symbol_folders;
    struct etw_decoder *decoder;
    struct etw_losses losses;
    struct recording_output output;
    struct module_table modules;
    struct tracker *tracker;
    struct symbolizer *symbolizer;
    struct trace_load load;
    struct process_filter filter;
    struct sampler sampler;
    struct etw_clock clock; /* gives the times of the recording's samples */
    struct run_progress progress;
};

/* False if it stopped at a batch of compact switches. */
static bool preview_records(struct import *self, bool stops_at_batch)
{
    etw_decoder_destroy(self->decoder);
    self->decoder = etw_decoder_create(self->records->header.wall_clock, &self->load.sink);
    self->losses = (struct etw_losses){0};
    for (const struct etw_record *record; (record = etl_merge_next(self->records));) {
        if (stops_at_batch && etw_is_switch_batch(record))
            return false;
        etw_decoder_preview(self->decoder, record);
        self->losses.records++;
        self->losses.bytes += record->size;
    }
    return true;
}

static struct error *explain_no_samples(struct import *self)
{
    struct etl_damage damage = etl_merge_damage(self->records);
    if (etw_decoder_outline(self->decoder).last_ticks)
        return error_add(error_new("every sample in it is of an idle CPU"),
                         "put the service under load while tracing");
    if (damage.is_cut || damage.damaged_buffers || damage.skipped_bytes)
        return error_add(error_new("it is %s, and no CPU sample is left in it",
                                   damage.is_cut ? "cut short" : "damaged"),
                         "copy it again, after the trace has been stopped");
    CLEANUP(etw_contents_deinit) struct etw_contents contents = {0};
    for (const struct etw_record *record; (record = etl_merge_next(self->records));)
        etw_contents_add(&contents, record);
    struct error *error = etw_contents_list(
        &contents,
        error_new(
            "it holds no CPU samples, context switches, disk requests or GC pauses, only these "
            "events:"));
    if (!contents.has_kernel_events)
        error =
            error_add(error, "samples come from the kernel's session: if that has a file of its "
                             "own, such as a .kernel.etl, give it too");
    return error_add(error, "to get samples, " HOW_TO_SAMPLE);
}

static struct error *preview(struct import *self)
{
    if (!preview_records(self, true)) {
        etl_merge_expand_switches(self->records);
        preview_records(self, false);
    }
    struct etw_outline outline = etw_decoder_outline(self->decoder);
    if (!outline.samples && !outline.switches && !outline.disk_requests && !outline.reports)
        return explain_no_samples(self);
    const struct etl_header *header = &self->records->header;
    struct etl_damage damage = etl_merge_damage(self->records);
    self->losses.samples = outline.samples;
    self->losses.lost_events = header->lost_events;
    self->losses.lost_buffers = header->lost_buffers;
    self->losses.buffer_size = header->buffer_size;
    self->losses.unreadable_bytes =
        damage.skipped_bytes + damage.damaged_buffers * header->buffer_size;
    etw_decoder_rewind(self->decoder,
                       etw_losses_samples(&self->losses) || damage.has_loss_marks || damage.is_cut);
    struct process_chooser *chooser = self->options->chooser;
    return chooser
               ? process_filter_choose(&self->filter, chooser, self->decoder, &self->losses.samples)
               : NULL;
}

static char *describe_target(const struct import *self)
{
    const struct import_options *options = self->options;
    struct buffer target = {0};
    buffer_format(&target, "%s in %s",
                  options->chooser ? options->chooser->description : "every process",
                  store_path_name(standard_input_describe(options->traces[0])));
    if (self->input.parts.count > 1)
        buffer_format(&target, ", a trace of %zu files", self->input.parts.count);
    return buffer_string(&target);
}

static struct error *begin_file(struct import *self)
{
    const struct etl_header *trace = &self->records->header;
    struct etw_outline outline = etw_decoder_outline(self->decoder);
    AUTO_FREE char *system =
        heap_format("Windows %u.%u.%" PRIu32 " %s", trace->major_version, trace->minor_version,
                    trace->build, trace->pointer_size == 4 ? "x86" : "x64");
    AUTO_FREE char *target = describe_target(self);
    struct run_header header = {
        .wall_time = MAX(etw_clock_time(trace->wall_clock, outline.first_ticks), 1),
        .period = outline.period,
        .host = outline.host ?: "an unnamed machine",
        .system = system,
        .producer = "stackout " STACKOUT_VERSION,
        .target = target,
        .engine = "etw",
        .analysis = analysis_names[outline.switches ? ANALYSIS_WAITS : ANALYSIS_HOTSPOTS],
    };
    TRY(recording_output_begin(&self->output, self->options->path, self->options->replace, header));
    self->clock = (struct etw_clock){trace->wall_clock.ticks_per_second, outline.first_ticks,
                                     self->output.origin};
    log_info(&self->output.log, "imported from a trace of %s", outline.product ?: system);
    return NULL;
}

static struct error *flush(struct import *self, uint64_t ticks, bool last)
{
    uint64_t time = MAX(etw_clock_time(self->clock, ticks), self->output.origin);
    self->progress.duration = time - self->output.origin + self->sampler.period;
    self->progress.gaps = etw_decoder_totals(self->decoder).gaps;
    if (last)
        trace_load_finish(&self->load, self->progress.duration);
    while (!symbolizer_wait(self->symbolizer, last ? SECOND : 0) && last)
        continue;
    recording_output_flush(&self->output, &self->output.file, &self->progress, last);
    return recording_output_check(&self->output);
}

static void report_faults(struct import *self)
{
    struct log *log = &self->output.log;
    struct etl_damage damage = etl_merge_damage(self->records);
    struct etw_totals totals = etw_decoder_totals(self->decoder);
    log_info(log, "%" PRIu64 " samples were kept, and %" PRIu64 " of idle CPUs dropped",
             totals.samples, totals.idle_samples);
    etw_losses_report(&self->losses, totals.gaps, log);
    if (damage.is_cut)
        log_warning(log, "the trace is cut short, so names and stacks from its end are missing; "
                         "copy it again, after it has been stopped");
    if (damage.damaged_buffers || damage.skipped_bytes)
        log_warning(log,
                    "the trace is damaged: %" PRIu64 " buffers are partly unreadable, and %" PRIu64
                    " bytes between buffers were skipped",
                    damage.damaged_buffers, damage.skipped_bytes);
    if (totals.malformed_records)
        log_warning(log, "%" PRIu64 " events were malformed, and are left out",
                    totals.malformed_records);
    if (totals.lost_stacks)
        log_warning(log,
                    "%" PRIu64
                    " stacks are left out, since the trace lacks events that define their keys; "
                    "trace again with larger buffers, and do not trim the trace",
                    totals.lost_stacks);
    struct etw_outline outline = etw_decoder_outline(self->decoder);
    bool has_waits = outline.switches || outline.disk_requests;
    if (!totals.samples)
        log_warning(log,
                    "the trace has no CPU samples, so only --view %s show anything; to get "
                    "them, " HOW_TO_SAMPLE,
                    !outline.reports ? "waits, locks and io"
                    : has_waits      ? "waits, locks, io, gc and exceptions"
                                     : "gc and exceptions");
    else if (!totals.walked_samples && !totals.lost_stacks)
        log_warning(log, "the trace has no stacks; " HOW_TO_SAMPLE);
    if (totals.has_switches && !totals.walked_waits && !totals.lost_stacks)
        log_warning(log, "the trace has no stacks for its waits; " HOW_TO_SEE_WAITS);
    bool has_images = false;
    bool knows_pdbs = false;
    array_each (entry, &self->modules.numbered) {
        has_images |= module_is_pe(&(*entry)->module);
        knows_pdbs |= (*entry)->module.build_id.size > 0;
    }
    if (!has_images && self->modules.numbered.count)
        log_warning(log, "the trace does not say which images were loaded; " HOW_TO_SAMPLE);
    else if (has_images && !knows_pdbs)
        log_warning(log, "the trace does not say which PDBs match, so names need the images too; "
                         "to fix that, run \"xperf -merge\" on the machine that was traced");
}

static struct error *convert(struct import *self)
{
    struct etw_outline outline = etw_decoder_outline(self->decoder);
    self->tracker = tracker_create_for_trace(&self->search, self->records->header.build);
    self->progress.lost_samples = etw_losses_samples(&self->losses);
    etw_decoder_set_clock(self->decoder, self->clock);
    sampler_init(&self->sampler, self->tracker, &self->modules, self->symbolizer,
                 (struct sampler_limits){.max_frames = 2 * (size_t)ETW_MAX_HALF_FRAMES},
                 outline.period);
    self->load.output = &self->output;
    self->load.period = outline.period;
    self->load.cpu_count = self->records->header.cpu_count;
    sampler_set_file_end(&self->sampler,
                         etw_clock_time(self->clock, outline.last_ticks) + outline.period);
    uint64_t next_flush = SAMPLES_PER_FLUSH;
    for (const struct etw_record *record; (record = etl_merge_next(self->records));) {
        etw_decoder_feed(self->decoder, record);
        if (self->sampler.sample_count >= next_flush) {
            next_flush = self->sampler.sample_count + SAMPLES_PER_FLUSH;
            TRY(flush(self, MIN(record->timestamp, outline.last_ticks), false));
        }
    }
    etw_decoder_finish(self->decoder);
    report_faults(self);
    return flush(self, outline.last_ticks, true);
}

static void search_with_trace(struct import *self)
{
    struct symbol_search *search = &self->search;
    for (size_t index = 0; index < search->folder_count; index++)
        array_push(&self->symbol_folders, search->folders[index]);
    array_each (folder, &self->input.pdb_folders)
        array_push(&self->symbol_folders, *folder);
    search->folders = self->symbol_folders.items;
    search->folder_count = self->symbol_folders.count;
    search->bundle = self->input.archives.count ? &self->input.bundle : NULL;
}

static struct error *run(struct import *self)
{
    const struct import_options *options = self->options;
    if (!options->replace)
        TRY(recording_output_check_name(options->path));
    TRY(trace_input_init(&self->input, options->traces, options->trace_count, options->path,
                         &self->output.log));
    struct error *error = preview(self);
    if (error)
        return error_wrap(error, "cannot import %s", standard_input_describe(options->traces[0]));
    search_with_trace(self);
    TRY(symbolizer_create(&self->output, &self->symbolizer));
    error = begin_file(self);
    if (error)
        recording_output_discard(&self->output);
    return error ?: convert(self);
}

struct error *import_run(const struct import_options *options, struct log *console,
                         bool *has_samples)
{
    struct import self = {.options = options, .search = options->search};
    recording_output_init(&self.output, console, NULL);
    self.records = &self.input.records;
    process_filter_init(&self.filter, &self.sampler.sink);
    trace_load_init(&self.load, &self.filter);
    self.modules.output = &self.output;
    self.search.log = &self.output.log;

    struct error *error = run(&self);
    *has_samples = self.sampler.sample_count;

    symbolizer_destroy(self.symbolizer);
    sampler_deinit(&self.sampler);
    tracker_destroy(self.tracker);
    module_table_deinit(&self.modules);
    etw_decoder_destroy(self.decoder);
    trace_load_deinit(&self.load);
    process_filter_deinit(&self.filter);
    array_deinit(&self.symbol_folders);
    trace_input_deinit(&self.input);
    recording_output_deinit(&self.output);
    return error;
}
