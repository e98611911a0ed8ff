// Allocation that cannot fail, and cleanup at the end of a scope.
//
// Running out of memory ends the profiler with a message. The program it watches runs on, and the
// recording stays readable up to its last block.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// Out of memory, or a failure of `record`, whose other statuses belong to the command that it runs.
#define EXIT_OWN_FAILURE 125

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared
#define array_for_each(item, array) \
    for (__typeof__(&(array)[0]) item = (array); item < (array) + ARRAY_LENGTH(array); item++)
// NOLINTEND(bugprone-macro-parentheses)

// Returns `pointer`, the result of a library's allocation, unless it is null.
void *must_have(void *pointer) __attribute__((returns_nonnull));

// Zeroed room for `count` items.
void *must_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
char *must_duplicate(const char *text) __attribute__((returns_nonnull));
char *must_format(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

// madvise, for the pages that any range touches. The kernel may ignore it.
void memory_advise(void *start, size_t size, int advice);

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_indirect)
#define AUTO_CLOSE CLEANUP(close_indirect)
#define AUTO_FCLOSE CLEANUP(fclose_indirect)

static inline void free_indirect(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_indirect(const int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
}

static inline void fclose_indirect(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

// Moves a descriptor out of an AUTO_CLOSE variable.
static inline int take_descriptor(int *descriptor)
{
    int taken = *descriptor;
    *descriptor = -1;
    return taken;
}
