// Profiles to and from text, for tests.
#pragma once

#include "profile/import/import.h"
#include "view/format.h"

// The latest warning of an import, or "".
extern char text_profile_warning[512];

// Merges inputs that are called "input". `texts` ends with null, and `request` may be null.
bool text_profile_import(struct profile *profile, const char *const *texts,
                         const struct read_request *request, struct error *error);
bool text_profile_import_bytes(struct profile *profile, const void *bytes, size_t size,
                               struct error *error);

// Initialises `profile` from one text, which must be good.
void text_profile_init(struct profile *profile, const char *text);

// The profile in the format of that name. The caller frees it. `size` may be null.
char *text_profile_write(struct profile *profile, const char *format, size_t *size);

void assert_folded(struct profile *profile, const char *expected);

// Reads `text` and compares its folded form.
void assert_reads_as(const char *text, const char *expected);

// `message` is a part of the error.
void assert_refused(const char *text, const char *message);
