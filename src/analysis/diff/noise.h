/* How much a series changed between two recordings, and how much of that chance could explain. */
#pragma once

#include "analysis/diff/totals.h"

/* Smaller functions drift more: one with this share of the time has twice the variance. */
#define DIFF_NOISE_SMALL_SHARE 0.1

/* What is taken to be equal in the two recordings. */
enum diff_basis {
    DIFF_BY_REST,  /* the cost of the code that did not change */
    DIFF_BY_RATE,  /* the work done in a second */
    DIFF_BY_TOTAL, /* the work done in all */
};

/* What a series is measured against. */
struct diff_reference {
    enum diff_basis basis;
    double work[DIFF_SIDES][DIFF_MAX_BATCHES]; /* in each batch, in any unit */
    double all_work[DIFF_SIDES];
    double scale;                       /* AFTER's work over BEFORE's */
    const struct diff_series *recorded; /* all the samples */
    bool has_phases;                    /* both recordings go through the same ones */
    double drift; /* a large function's standard deviation from run to run, over its time */
    /* The part by which a side's weights may all be off, where the reference is not off with them.
     */
    double max_bias[DIFF_SIDES];
};

/* Both are weights on BEFORE's scale. */
struct diff_measure {
    double change;
    double noise; /* a change counts only if it is greater */
};

/* The part of BEFORE's and AFTER's samples together, by weight. */
double diff_noise_share(const struct diff_series *series, const struct diff_series *whole);

/* The variance that sampling gives to one side's weight. */
double diff_noise_sampling(const struct diff_reference *reference, const struct diff_series *series,
                           enum diff_side side);

/* Noise alone exceeds the result's `noise` with the probability `risk`. */
struct diff_measure diff_noise_measure(const struct diff_reference *reference,
                                       const struct diff_series *series, double risk);

/* A quick test: if true, the series has too few samples for its change to count at any risk. */
bool diff_noise_is_undersampled(const struct diff_reference *reference,
                                const struct diff_series *series);

/* Whether the functions' shares rise and fall at the same points of both recordings. */
bool diff_noise_has_phases(const struct diff_totals *totals);

/* The multiple of its estimated standard deviation that a mean exceeds, either way, with the
 * probability `risk`. */
double diff_noise_threshold(double risk, double degrees_of_freedom);

static inline bool diff_noise_is_exceeded(struct diff_measure measure)
{
    return measure.change > measure.noise || -measure.change > measure.noise;
}
