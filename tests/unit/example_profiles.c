#include "example_profiles.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"

// `caller` is the place where it was inlined, or 0.
static uint32_t add_place(struct profile *profile, const char *name, enum profile_code_kind kind,
                          uint32_t caller)
{
    bool is_native = kind == PROFILE_NATIVE;
    struct profile_object object = {.kind = kind};
    object.path = profile_add_string(profile, is_native ? "/usr/bin/example" : NULL);
    AUTO_FREE char *whole_name = must_format("%s(int)", name);
    struct profile_function function = {.name = profile_add_string(profile, name)};
    function.whole_name = profile_add_string(profile, is_native ? whole_name : NULL);
    function.object = profile_add_object(profile, object);
    struct profile_place place = {.line = is_native ? 42 : 0, .caller = caller};
    place.function = profile_add_function(profile, function);
    place.file = profile_add_string(profile, is_native ? "example.c" : NULL);
    return profile_add_place(profile, place);
}

static uint32_t add_frame(struct profile *profile, uint32_t place)
{
    uint32_t object = profile->functions.items[profile->places.items[place].function].object;
    struct profile_frame frame = {.address = place, .object = object, .place = place};
    return profile_add_frame(profile, frame);
}

// `text` is "NAME@LINE@TIER".
static uint32_t add_script_frame(struct profile *profile, char *text, uint32_t caller)
{
    struct profile_object object = {profile_add_string(profile, "HotSpot"), .kind = PROFILE_JIT};
    struct profile_frame frame = {.object = profile_add_object(profile, object),
                                  .kind = PROFILE_FRAME_SCRIPT};
    struct profile_function function = {.name = profile_add_string(profile, strsep(&text, "@")),
                                        .object = frame.object};
    struct profile_place place = {profile_add_function(profile, function), .caller = caller};
    place.file = profile_add_string(profile, "shop/App.java");
    place.line = strtoul(strsep(&text, "@"), NULL, 10);
    frame.tier = profile_add_string(profile, text);
    frame.place = profile_add_place(profile, place);
    return profile_add_frame(profile, frame);
}

static bool remove_suffix(char *name, const char *suffix)
{
    if (!text_ends_with(name, suffix))
        return false;
    name[strlen(name) - strlen(suffix)] = '\0';
    return true;
}

uint32_t example_stack(struct profile *profile, const char *stack)
{
    AUTO_FREE char *copy = must_duplicate(stack);
    uint32_t id = 0, place = 0;
    for (char *rest = copy, *name; (name = strsep(&rest, "|"));) {
        bool is_inlined = remove_suffix(name, "_[i]");
        enum profile_code_kind kind = remove_suffix(name, "_[j]")   ? PROFILE_JIT
                                      : remove_suffix(name, "_[k]") ? PROFILE_KERNEL
                                                                    : PROFILE_NATIVE;
        bool is_runtime = remove_suffix(name, "_[r]");
        place = is_inlined ? place : 0;
        uint32_t added = strchr(name, '@') && name[0] != '@'
                             ? add_script_frame(profile, name, place)
                             : add_frame(profile, add_place(profile, name, kind, place));
        struct profile_frame frame = profile->frames.items[added];
        if (is_runtime)
            frame.kind = PROFILE_FRAME_RUNTIME;
        place = frame.place;
        uint32_t caller = is_inlined ? profile->stacks.items[id].caller : id;
        id = profile_add_stack(profile, caller, profile_add_frame(profile, frame));
    }
    return id;
}

static uint32_t add_thread(struct profile *profile, const char *program, const char *name,
                           uint32_t pid, uint32_t tid)
{
    struct profile_thread thread = {pid, tid, .process_name = profile_add_string(profile, program)};
    thread.name = profile_add_string(profile, name);
    return profile_add_thread(profile, thread);
}

void example_add(struct profile *profile, const char *program, const char *stack, uint64_t weight)
{
    uint32_t pid = 100 + profile->threads.count;
    struct profile_sample sample = {.count = weight, .weight = weight};
    sample.thread = add_thread(profile, program, program, pid, pid);
    sample.stack = example_stack(profile, stack);
    profile_add_sample(profile, sample);
}

static void describe(struct profile *profile, const char *command, uint64_t duration)
{
    profile->info.command = profile_add_string(profile, command);
    profile->info.event = profile_add_string(profile, "cpu-clock");
    profile->info.unwind_mode = profile_add_string(profile, "auto");
    profile->info.frequency = 1000;
    profile->info.period = MILLISECOND;
    profile->info.duration = duration;
}

// Each has one sample a millisecond, from `first` until `end`.
struct phase {
    bool is_worker;
    uint32_t first, end;
    const char *stack;
    enum profile_state state;
    enum profile_end why;
};

static void add_phases(struct profile *profile, const struct phase *phases, size_t count)
{
    uint32_t threads[] = {add_thread(profile, "service", "service", 10, 10),
                          add_thread(profile, "service", "worker", 10, 11)};
    for (const struct phase *phase = phases; phase < phases + count; phase++) {
        struct profile_sample sample = {.thread = threads[phase->is_worker],
                                        .stack = example_stack(profile, phase->stack),
                                        .state = phase->state,
                                        .end = phase->why,
                                        .count = 1,
                                        .weight = 1};
        // A wait is one sample.
        if (phase->state != PROFILE_RUNNING)
            sample.count = sample.weight = phase->end - phase->first;
        for (uint32_t time = phase->first; time < phase->end; time += sample.weight) {
            sample.time = time * MILLISECOND;
            profile_add_sample(profile, sample);
        }
    }
}

void example_service(struct profile *profile)
{
    static const struct phase phases[] = {
        {false, 0, 300, .stack = "main|parse|next_token_[i]"},
        {false, 300, 400, .stack = "main|parse|read|sys_read_[k]"},
        {false, 400, 550, .stack = "main|run|JS:*render app.js:3_[j]"},
        {false, 550, 600, .stack = "main|run|JS:~render app.js:3_[j]"},
        {false, 600, 750, .stack = "main|run|walk|walk|hash"},
        {false, 750, 800, .stack = "hash", .why = PROFILE_END_NO_RULE},
        {true, 0, 100, .stack = "work|hash"},
        {true, 100, 200, .stack = "work|wait", .state = PROFILE_SLEEPING},
    };
    describe(profile, "./service --port 80", 800 * MILLISECOND);
    profile_add_note(profile, "A note from the recorder.", false);
    add_phases(profile, phases, ARRAY_LENGTH(phases));
}

void example_script(struct profile *profile)
{
    static const struct phase phases[] = {
        {false, 0, 250, .stack = "start_[r]|App.main@3@C1|call_[r]|App.hot@9@C1"},
        {false, 250, 450, .stack = "start_[r]|App.main@3@C1|call_[r]|App.hot@8@C2"},
        {false, 450, 600,
         .stack = "start_[r]|App.main@3@C1|call_[r]|App.hot@8@interpreted|allocate_[r]"},
        {false, 600, 700, .stack = "start_[r]|App.main@3@C1|call_[r]|App.hot@8@C1"},
        {false, 700, 800, .stack = "start_[r]|App.main@4@C2|App.hot@8@C2_[i]"},
        {false, 800, 900, .stack = "start_[r]|App.main@30@C1|call_[r]|deflate"},
        {true, 0, 100, .stack = "start_[r]|collect_[r]"},
    };
    describe(profile, "java App", 900 * MILLISECOND);
    add_phases(profile, phases, ARRAY_LENGTH(phases));
}

void example_awkward(struct profile *profile)
{
    static const char *const names[] = {
        "</script><script>window.ran=1</script>",
        "<!--<script>",
        "</title></text><img src=x onerror=window.ran=1>",
        "\"quoted\" 'twice' \\",
        "a&amp;b;c]]>",
        "two\nlines",
        "\033[31mred",
        "bad\xff\xc0",
        "@SCRIPT@",
        "名前",
    };
    describe(profile, names[2], 0);
    array_for_each (name, names) {
        example_add(profile, *name, *name, 10);
        profile_add_note(profile, *name, true);
        profile_add_label(profile, *name, *name);
    }
}

static uint32_t add_numbered_frame(struct profile *profile, uint32_t number)
{
    AUTO_FREE char *name = must_format("module_%u::function_%u", number % 50, number);
    return add_frame(profile, add_place(profile, name, PROFILE_NATIVE, 0));
}

void example_large(struct profile *profile, uint32_t stack_count)
{
    enum {
        FUNCTIONS = 5000,
        OWN_FRAMES = 10
    };
    uint32_t frames[FUNCTIONS];
    for (uint32_t i = 0; i < FUNCTIONS; i++)
        frames[i] = add_numbered_frame(profile, i);
    describe(profile, "./large", stack_count * MILLISECOND);
    uint32_t thread = add_thread(profile, "large", "large", 10, 10);
    for (uint32_t i = 0; i < stack_count; i++) {
        // The path branches on each bit of `i`, and then goes on alone.
        struct profile_sample sample = {i * MILLISECOND, thread, .count = 1, .weight = 1};
        for (uint32_t bits = i, level = 0; bits; bits /= 2, level++)
            sample.stack = profile_add_stack(profile, sample.stack, frames[2 * level + bits % 2]);
        for (uint32_t level = 0; level < OWN_FRAMES - 1; level++) {
            uint32_t frame = frames[64 + hash_number(i * OWN_FRAMES + level) % (FUNCTIONS - 64)];
            sample.stack = profile_add_stack(profile, sample.stack, frame);
        }
        profile_add_sample(profile, sample);
    }
}

void example_deep(struct profile *profile, uint32_t depth)
{
    describe(profile, "./deep", 0);
    struct profile_sample sample = {.count = 1, .weight = 1};
    sample.thread = add_thread(profile, "deep", "deep", 10, 10);
    for (uint32_t level = 1; level <= depth; level++) {
        const char *name = level == depth ? "bottom" : "recurse";
        uint32_t frame = add_frame(profile, add_place(profile, name, PROFILE_NATIVE, 0));
        sample.stack = profile_add_stack(profile, sample.stack, frame);
        profile_add_sample(profile, sample);
    }
}

void example_long(struct profile *profile, uint32_t stack_count, uint32_t sample_count)
{
    enum {
        THREADS = 4
    };
    example_large(profile, stack_count);
    AUTO_FREE uint32_t *stacks = must_allocate(stack_count, sizeof *stacks);
    for (uint32_t i = 0; i < stack_count; i++)
        stacks[i] = profile->samples.items[i].stack;
    uint32_t first_thread = profile->threads.count;
    for (uint32_t i = 0; i < THREADS; i++)
        add_thread(profile, "large", "worker", 10, 11 + i);
    profile->samples.count = 0;
    profile->info.duration = sample_count / THREADS * MILLISECOND;
    for (uint32_t i = 0; i < sample_count; i++)
        profile_add_sample(profile, (struct profile_sample){i / THREADS * MILLISECOND,
                                                            first_thread + i % THREADS,
                                                            stacks[hash_number(i) % stack_count],
                                                            .count = 1, .weight = 1});
}
