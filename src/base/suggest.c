#include "base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/compiler.h"

enum {
    MAX_WORD = 63,
};

/* The Damerau-Levenshtein distance (optimal string alignment), in any letter case. */
static size_t edit_distance(const char *one, size_t one_length, const char *other,
                            size_t other_length)
{
    size_t rows[3][MAX_WORD + 1] = {0};
    for (size_t i = 0; i <= one_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        row[0] = i;
        for (size_t j = 1; j <= other_length; j++) {
            row[j] = row[j - 1] + 1;
            if (i == 0)
                continue;
            size_t change =
                tolower((unsigned char)one[i - 1]) != tolower((unsigned char)other[j - 1]);
            row[j] = MIN(row[j], above[j] + 1);
            row[j] = MIN(row[j], above[j - 1] + change);
            if (i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1])
                row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
        }
    }
    return rows[one_length % 3][other_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
    size_t typed_length = strlen(suggestion->typed);
    size_t word_length = strlen(word);
    if (typed_length > MAX_WORD || word_length > MAX_WORD)
        return;
    size_t distance = edit_distance(suggestion->typed, typed_length, word, word_length);
    bool begins = typed_length >= 3 && strncmp(word, suggestion->typed, typed_length) == 0;
    if (!begins && distance > (typed_length + 1) / 3)
        return;
    if (!suggestion->best || distance < suggestion->distance) {
        suggestion->best = word;
        suggestion->distance = distance;
    }
}
