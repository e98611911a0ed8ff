// A profile in memory: samples, and the interned tables that they refer to.
//
//   sample -> thread
//          -> stack -> frame -> object
//                            -> place -> function
//                            -> code
//
// Everything is known by its index in its table, and index 0 means "none". An item refers only to
// earlier items of its own table. Strings are cleaned on the way in (see text_clean), so whatever
// shows one has only its own format's syntax to escape.
#pragma once

#include "base/buffer.h"
#include "base/table.h"

// A longer string is cut, and ends in "...".
#define PROFILE_MAX_STRING (16 << 10)

// The most frames in one stack.
#define PROFILE_MAX_DEPTH 16384

// The values of these four enumerations are stored in recordings, and never change.

enum profile_code_kind {
    PROFILE_NATIVE = 0,
    PROFILE_JIT = 1,
    PROFILE_KERNEL = 2,
};

enum profile_frame_kind {
    PROFILE_FRAME_CODE = 0,    // machine code, known by its address
    PROFILE_FRAME_RUNTIME = 1, // likewise, but a runtime's own: its interpreter, collector or stubs
    PROFILE_FRAME_SCRIPT = 2,  // a function that a runtime runs, as that runtime's records give it
};

enum profile_state {
    PROFILE_RUNNING = 0,
    PROFILE_SLEEPING = 1,
    PROFILE_RUNNABLE = 2, // preempted, and waiting for a processor
    PROFILE_STATE_COUNT,
};

// Why a sample's walk ended. See profile_is_truncated.
enum profile_end {
    PROFILE_END_ROOT = 0,
    PROFILE_END_NO_USER_STACK = 1, // a kernel thread, or the kernel's half of an exec or exit
    PROFILE_END_UNKNOWN = 2,       // imported text says only that it was truncated
    PROFILE_END_STACK_COPY = 3,
    PROFILE_END_NO_RULE = 4,
    PROFILE_END_BAD_FRAME = 5,
    PROFILE_END_TOO_DEEP = 6,
    PROFILE_END_DAMAGED = 7,      // its callers were in a damaged part of the recording
    PROFILE_END_NOT_CAPTURED = 8, // waiting time that came without a stack
    PROFILE_END_NO_SCRIPT = 9,    // it reached the root, but a runtime's frames could not be read
    PROFILE_END_COUNT,
};

// A binary, the kernel or one of its modules, or the generated code of one process.
struct profile_object {
    uint32_t path;     // string; for generated code, its memfd's name if it has one
    uint32_t build_id; // string, in hexadecimal
    uint32_t kind;     // enum profile_code_kind
    uint32_t serial;   // tells apart objects that are otherwise alike
};

struct profile_function {
    uint64_t start, size; // as frames have addresses; zeros if unknown or inlined
    uint32_t name;        // string: short, as in a picture
    uint32_t whole_name;  // string: with parameters and template arguments; 0 if the same
    uint32_t object;
    uint32_t is_unnamed; // the name is a stand-in, such as "[libfoo.so+0x1a40]" or "[jit]"
};

// A line in a function.
struct profile_place {
    uint32_t function;
    uint32_t file, line; // a string and a number; 0 if unknown
    uint32_t caller;     // the place where this function was inlined, if it was
};

// A stretch of generated code, kept for disassembly.
struct profile_code {
    uint64_t address;
    uint32_t bytes; // see profile_bytes
    uint32_t object;
};

struct profile_frame {
    // An address inside the instruction that was running, or the call in progress. It is the
    // binary's own address for native code, and the address in memory otherwise. It is 0 for a
    // script's function that has no machine code of its own.
    uint64_t address;
    uint32_t object;
    uint32_t place; // the innermost one; every frame of a profile that has been read has one
    uint32_t code;
    uint32_t kind : 2;  // enum profile_frame_kind
    uint32_t tier : 30; // string: how a script's function was run, such as "interpreted" or "C2"
};

struct profile_stack {
    uint32_t caller; // the stack without its leaf
    uint32_t frame;
    uint32_t first_child, next_sibling; // private
};

// One thread running one program. Threads are added, not interned, and may be renamed.
struct profile_thread {
    uint32_t pid, tid;
    uint32_t process_name, name; // strings

    // Of the input that it was merged from, or 0 to go by the profile's.
    uint32_t host;   // string
    uint32_t labels; // bytes: an array of `struct profile_label`
};

// One sample, or several that differ only in time and fall within one `time_step`.
struct profile_sample {
    uint64_t time; // nanoseconds from the start of the profile
    uint32_t thread, stack;
    uint16_t state; // enum profile_state
    uint16_t end;   // enum profile_end
    uint32_t padding;
    uint64_t count;  // of samples taken
    uint64_t weight; // what every view adds up: periods of a clock, or else events
};

struct profile_label {
    uint32_t key, value; // strings
};

// What the recorder wants every reader to know.
struct profile_note {
    uint32_t text;   // string
    bool is_warning; // something is missing from the profile
};

// How the profile was taken and what it missed. A field is 0 where the source does not say.
struct profile_info {
    // Strings.
    uint32_t command;
    uint32_t host, kernel_release;
    uint32_t architecture; // "x86_64"
    uint32_t event;        // "cpu-clock", "page-faults"
    uint32_t unwind_mode;  // "auto", "fp", "dwarf"

    uint64_t start_time; // nanoseconds since 1970
    uint64_t duration;
    uint64_t frequency;  // samples a second
    uint64_t period;     // nanoseconds that a weight of 1 stands for; 0 unless the event is a clock
    uint64_t stack_size; // bytes copied with each sample, at most
    uint64_t is_wall_clock; // nonzero if time off the CPU was recorded too
    uint64_t ran_to_end;    // nonzero if the target was a command, and sampling covered all of it
    uint64_t exit_status;   // of that command, as a shell gives it

    uint64_t paused_time;        // of `duration`, what --delay or --control left out
    uint64_t event_total;        // the event's own count: nanoseconds, for a clock
    uint64_t sampled_total;      // how much of that the samples stand for, before any filter
    uint64_t excludes_kernel;    // nonzero if time in the kernel could not be sampled
    uint64_t short_thread_time;  // the most that the last, unfinished periods of threads took
    uint64_t throttled_time;     // nanoseconds for which the kernel held sampling back
    uint64_t multiplexed_total;  // of `event_total`, estimated for when others had the counter
    uint64_t lost_samples;       // the kernel found its ring full
    uint64_t dropped_samples;    // the profiler found its queue full
    uint64_t rejected_jit_lines; // of perf maps, and records of jitdump files

    // Found on reading.
    uint64_t cut_recordings;     // that end before their recorder finished
    uint64_t growing_recordings; // whose recorder was still writing them
    uint64_t damaged_blocks;
};

struct profile_strings {
    struct profile_string **items;
    size_t count, capacity;
    struct table_index index;
};

struct profile {
    struct profile_info info;
    VECTOR(struct profile_label) labels;
    VECTOR(struct profile_note) notes;

    struct profile_strings strings;
    struct profile_strings blobs;
    TABLE(struct profile_object) objects;
    TABLE(struct profile_function) functions;
    TABLE(struct profile_place) places;
    TABLE(struct profile_code) codes;
    TABLE(struct profile_frame) frames;
    TABLE(struct profile_stack) stacks;
    VECTOR(struct profile_thread) threads;

    // Unlike the tables, this starts at index 0. It is in the order of addition, which is not
    // always that of time.
    VECTOR(struct profile_sample) samples;
    struct table_index sample_index;
    VECTOR(uint32_t) first_samples; // private; by stack

    // Samples' times are rounded down to a multiple of this, and equal samples then merge, which
    // bounds the memory that a long run takes. 0, the default, keeps every sample.
    uint64_t time_step;

    struct buffer scratch;
};

#define PROFILE_TIMELESS UINT64_MAX // as a `time_step`

void profile_init(struct profile *profile);
void profile_deinit(struct profile *profile);

// Null and "" are string 0. What comes back lasts as long as the profile.
uint32_t profile_add_string(struct profile *profile, const char *text);
uint32_t profile_add_text(struct profile *profile, const char *text, size_t length);
const char *profile_string(const struct profile *profile, uint32_t string);

// Bytes kept exactly, in a table of their own.
uint32_t profile_add_bytes(struct profile *profile, const void *bytes, size_t size);
const uint8_t *profile_bytes(const struct profile *profile, uint32_t bytes, size_t *size);

uint32_t profile_add_object(struct profile *profile, struct profile_object object);
uint32_t profile_add_function(struct profile *profile, struct profile_function function);
uint32_t profile_add_place(struct profile *profile, struct profile_place place);
uint32_t profile_add_code(struct profile *profile, struct profile_code code);
uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame);
uint32_t profile_add_stack(struct profile *profile, uint32_t caller, uint32_t frame);
uint32_t profile_add_thread(struct profile *profile, struct profile_thread thread);
void profile_add_sample(struct profile *profile, struct profile_sample sample);

// Each of these is kept once, however often it is added.
void profile_add_label(struct profile *profile, const char *key, const char *value);
void profile_add_note(struct profile *profile, const char *text, bool is_warning);
void profile_warn(struct profile *profile, const char *format, ...) PRINTF_LIKE(2);

// A place for code that has no name. `start` is its function's first address or, failing that, the
// frame's own; `size` may be 0. Generated code takes its memfd's name if it has one.
uint32_t profile_add_nameless_place(struct profile *profile, uint32_t object, uint64_t start,
                                    uint64_t size);

// Keeps only the samples that `keep` accepts.
void profile_filter_samples(struct profile *profile,
                            bool (*keep)(void *context, const struct profile_sample *sample),
                            void *context);

// Sets a larger `time_step`, and merges the samples that then become equal.
void profile_coarsen(struct profile *profile, uint64_t time_step);

// What weights count: "samples" for a clock, else the event's name.
const char *profile_unit(const struct profile *profile);

// For how long samples were kept.
static inline uint64_t profile_recorded_time(const struct profile_info *info)
{
    return info->duration > info->paused_time ? info->duration - info->paused_time : 0;
}

static inline bool profile_is_truncated(const struct profile_sample *sample)
{
    return sample->end != PROFILE_END_ROOT && sample->end != PROFILE_END_NO_USER_STACK &&
           sample->end != PROFILE_END_NOT_CAPTURED && sample->end != PROFILE_END_NO_SCRIPT;
}
