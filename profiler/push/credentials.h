// What a store needs to let us in. Each value comes from FLAMEWALK_PUSH_NAME, or from the file that
// FLAMEWALK_PUSH_NAME_FILE names. None is ever put into a message.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum credential_kind {
    CREDENTIAL_TOKEN,
    CREDENTIAL_USER,
    CREDENTIAL_PASSWORD,
    CREDENTIAL_TENANT,
    CREDENTIAL_COUNT,
};

struct push_credentials {
    // Null where there is none.
    char *authorization; // the value of that header
    char *values[CREDENTIAL_COUNT];
    char *files[CREDENTIAL_COUNT];
};

// Takes the variables out of the environment, so call it before any thread or command starts.
// Leaves something to deinit even when it fails.
bool push_credentials_init(struct push_credentials *credentials, struct error *error);
void push_credentials_deinit(struct push_credentials *credentials);

// Reads the files again, since tokens are rotated. One that cannot be used keeps its last value.
void push_credentials_refresh(struct push_credentials *credentials);

// Appends `text` with "***" in place of each secret. A store may repeat what it was sent.
void push_credentials_redact(const struct push_credentials *credentials, const char *text,
                             struct buffer *out);
