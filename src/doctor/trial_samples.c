#include "doctor/trial_samples.h"

#include "base/glob.h"

static void on_sample(struct sample_sink *sink, const struct sample *sample)
{
    if (!sample_is_unsampled(sample))
        array_push(&CONTAINER_OF(sink, struct trial_samples, sink)->samples, *sample);
}

struct error *trial_samples_read(const char *path, struct trial_samples *trial)
{
    *trial = (struct trial_samples){.sink.on_sample = on_sample};
    return recording_read(path, &trial->sink, &trial->recording);
}

void trial_samples_deinit(struct trial_samples *trial)
{
    recording_deinit(&trial->recording);
    array_deinit(&trial->samples);
}

static bool matches(const struct recording *recording, const struct recorded_frame *frame,
                    struct frame_pattern pattern)
{
    const struct frame_name *name = &frame->name;
    const char *module = module_name(&recording->modules.items[frame->frame.module]);
    if (pattern.module && !glob_matches(pattern.module, module, true))
        return false;
    return !pattern.function ||
           (name->count &&
            glob_matches(pattern.function, name->locations[name->count - 1].function, true));
}

const struct recorded_frame *trial_samples_find(const struct trial_samples *trial, uint32_t stack,
                                                struct frame_pattern pattern)
{
    const struct recording *recording = &trial->recording;
    for (uint32_t node = stack; node; node = recording->stacks.items[node].parent) {
        const struct recorded_frame *frame =
            &recording->frames.items[recording->stacks.items[node].frame];
        if (matches(recording, frame, pattern))
            return frame;
    }
    return NULL;
}
