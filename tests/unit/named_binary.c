#include "named_binary.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "base/buffer.h"
#include "testing.h"

#define FORMAT_COMMAND(command, format)                     \
    va_list arguments;                                      \
    va_start(arguments, format);                            \
    vsnprintf(command, sizeof(command), format, arguments); \
    va_end(arguments)

void run_shell(const char *format, ...)
{
    char command[2048];
    FORMAT_COMMAND(command, format);
    if (system(command) != 0)
        fail_msg("failed: %s", command);
}

void need_shell(const char *command)
{
    if (system(command) != 0)
        MISSING("this fails: %s", command);
}

void need_machine(const char *command)
{
    if (system(command) != 0)
        SKIP("this machine fails: %s", command);
}

void for_each_version(const char *program, void (*check)(const char *path))
{
    AUTO_FREE char *command = must_format("each_version %s", program);
    FILE *paths = must_have(popen(command, "re"));
    for (char path[PATH_MAX]; fgets(path, sizeof path, paths);) {
        path[strcspn(path, "\n")] = '\0';
        check(path);
    }
    assert_int_equal(pclose(paths), 0);
}

uint64_t shell_number(const char *format, ...)
{
    char command[2048];
    FORMAT_COMMAND(command, format);
    FILE *output = must_have(popen(command, "r"));
    uint64_t number = 0;
    int count = fscanf(output, "%" SCNx64, &number);
    pclose(output);
    if (count != 1)
        fail_msg("no number from: %s", command);
    return number;
}

uint64_t address_of_symbol(const char *path, const char *name)
{
    return shell_number("nm %s | awk '$3 == \"%s\"'", path, name);
}

struct named_binary named_binary_open(const char *path, const struct debug_search *search)
{
    AUTO_FREE char *whole = realpath(path, NULL);
    assert_non_null(whole);
    struct binary *object =
        binary_create(open(path, O_RDONLY | O_CLOEXEC), whole, file_access_own(), search);
    assert_non_null(object);
    return (struct named_binary){object, symbols_create(object)};
}

void named_binary_close(struct named_binary *binary)
{
    symbols_destroy(binary->symbols);
    binary_release(binary->binary);
}

const char *named_binary_chain(struct named_binary *binary, uint64_t address)
{
    static struct buffer chain;
    chain.size = 0;
    struct symbol symbol;
    if (symbols_find(binary->symbols, address, &symbol)) {
        assert_true(address - symbol.start < symbol.size);
        for (size_t i = symbol.count; i-- > 0;)
            buffer_append_format(&chain, "%s%s", symbol.calls[i].name, i ? ";" : "");
    }
    return buffer_text(&chain);
}

bool named_binary_has(struct named_binary *binary, const char *chain)
{
    vector_for_each (segment, &binary->binary->segments)
        for (uint64_t i = 0; i < segment->size; i++)
            if (!strcmp(named_binary_chain(binary, segment->address + i), chain))
                return true;
    return false;
}
