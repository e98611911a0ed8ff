#include "push/credentials.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_FILE_SIZE (16 << 10)

static const char *const variables[CREDENTIAL_COUNT] = {
    [CREDENTIAL_TOKEN] = "FLAMEWALK_PUSH_TOKEN",
    [CREDENTIAL_USER] = "FLAMEWALK_PUSH_USER",
    [CREDENTIAL_PASSWORD] = "FLAMEWALK_PUSH_PASSWORD",
    [CREDENTIAL_TENANT] = "FLAMEWALK_PUSH_TENANT",
};

// The bytes are wiped too, because /proc/PID/environ shows them even after unsetenv.
static char *take_variable(const char *name)
{
    char *value = getenv(name), *copy = value && *value ? must_duplicate(value) : NULL;
    if (value)
        explicit_bzero(value, strlen(value));
    unsetenv(name);
    return copy;
}

// A server would drop the white space around a header's value, and a line break within it would
// begin a new header.
static bool set_value(struct push_credentials *credentials, int kind, const char *text,
                      size_t length, struct error *error)
{
    const char *end = text + length;
    if (text_starts_with(text, TEXT_BYTE_ORDER_MARK))
        text += strlen(TEXT_BYTE_ORDER_MARK);
    while (text < end && isspace((unsigned char)*text))
        text++;
    while (text < end && isspace((unsigned char)end[-1]))
        end--;
    bool is_line = text < end;
    for (const char *next = text; next < end; next++)
        is_line &= !iscntrl((unsigned char)*next);
    if (!is_line)
        return error_set(error, "%s%s must give one line of text, in UTF-8", variables[kind],
                         credentials->files[kind] ? "_FILE" : "");
    free(credentials->values[kind]);
    credentials->values[kind] = must_have(strndup(text, end - text));
    return true;
}

// The path stays out of the message, in case the secret itself was given by mistake.
static bool read_value(struct push_credentials *credentials, int kind, struct error *error)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    // A pipe is waited for only the first time.
    int flags = O_RDONLY | O_CLOEXEC | (credentials->values[kind] ? O_NONBLOCK : 0);
    AUTO_CLOSE int descriptor = open(credentials->files[kind], flags);
    if (descriptor < 0 || !file_read_rest(descriptor, MAX_FILE_SIZE, &text))
        return error_set(error, "cannot read the file that %s_FILE names: %m", variables[kind]);
    const char *bytes = buffer_text(&text);
    return set_value(credentials, kind, bytes, text.size, error);
}

static void append_base64(struct buffer *out, const char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t length = strlen(text), at = 0; at < length; at += 3) {
        size_t count = MIN(3, length - at);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint8_t)text[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            buffer_append_byte(out, i <= count ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
}

static void set_authorization(struct push_credentials *credentials)
{
    char *const *values = credentials->values;
    struct buffer header = {0};
    if (values[CREDENTIAL_TOKEN]) {
        buffer_append_format(&header, "Bearer %s", values[CREDENTIAL_TOKEN]);
    } else if (values[CREDENTIAL_USER]) {
        AUTO_FREE char *pair =
            must_format("%s:%s", values[CREDENTIAL_USER], values[CREDENTIAL_PASSWORD]);
        buffer_append_text(&header, "Basic ");
        append_base64(&header, pair);
    }
    free(credentials->authorization);
    credentials->authorization = header.size ? buffer_text(&header) : NULL;
}

bool push_credentials_init(struct push_credentials *credentials, struct error *error)
{
    *credentials = (struct push_credentials){0};
    for (int kind = 0; kind < CREDENTIAL_COUNT; kind++) {
        AUTO_FREE char *file_variable = must_format("%s_FILE", variables[kind]);
        AUTO_FREE char *value = take_variable(variables[kind]);
        const char *file = credentials->files[kind] = take_variable(file_variable);
        if (value && file)
            return error_set(error, "set only one of %s and %s", variables[kind], file_variable);
        if ((value && !set_value(credentials, kind, value, strlen(value), error)) ||
            (file && !read_value(credentials, kind, error)))
            return false;
    }
    char *const *values = credentials->values;
    if (!values[CREDENTIAL_USER] != !values[CREDENTIAL_PASSWORD])
        return error_set(error, "%s and %s go together", variables[CREDENTIAL_USER],
                         variables[CREDENTIAL_PASSWORD]);
    if (values[CREDENTIAL_TOKEN] && values[CREDENTIAL_USER])
        return error_set(error, "give the store a token or a password, not both");
    set_authorization(credentials);
    return true;
}

void push_credentials_deinit(struct push_credentials *credentials)
{
    free(credentials->authorization);
    for (int kind = 0; kind < CREDENTIAL_COUNT; kind++) {
        free(credentials->values[kind]);
        free(credentials->files[kind]);
    }
}

void push_credentials_refresh(struct push_credentials *credentials)
{
    for (int kind = 0; kind < CREDENTIAL_COUNT; kind++)
        if (credentials->files[kind])
            read_value(credentials, kind, &(struct error){0});
    set_authorization(credentials);
}

// How much of `text` spells `secret`, perhaps with the backslashes that JSON adds; or 0.
static size_t match_secret(const char *text, const char *secret)
{
    const char *next = text;
    for (; secret && *secret; secret++, next++) {
        next += next[0] == '\\' && next[1] == *secret && strchr("\"\\/", *secret);
        if (*next != *secret)
            return 0;
    }
    return next - text;
}

void push_credentials_redact(const struct push_credentials *credentials, const char *text,
                             struct buffer *out)
{
    const char *token =
        credentials->authorization ? strchr(credentials->authorization, ' ') + 1 : NULL;
    for (const char *next = text; *next;) {
        // A tenant may be as short as "1", so it must be a whole word.
        size_t tenant = match_secret(next, credentials->values[CREDENTIAL_TENANT]);
        if ((next > text && isalnum((unsigned char)next[-1])) ||
            isalnum((unsigned char)next[tenant]))
            tenant = 0;
        size_t password = match_secret(next, credentials->values[CREDENTIAL_PASSWORD]);
        size_t bearer = match_secret(next, token), longest = MAX(MAX(bearer, password), tenant);
        if (longest)
            buffer_append_text(out, "***");
        else
            buffer_append_byte(out, *next);
        next += MAX(longest, 1);
    }
}
