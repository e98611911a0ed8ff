#include "replay.h"

#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "../unit/named_binary.h"
#include "profile/folded.h"
#include "profile/recording.h"

enum {
    TEXT = 0x1000, // both its offset and its address
    FUNCTION_SIZE = 128,
};

struct result {
    char *folded;
    struct profile_info info;
};

uint64_t replay_base = REPLAY_BASE;

static struct recorder_options recording;
static struct sinks *sinks;
static struct recorder *recorder;
static VECTOR(struct result) results;
static atomic_size_t begun, taken; // intervals

static void build_program(const char *name, const char *functions)
{
    run_shell(
        "for f in _start %s; do printf '.globl %%s\\n.type %%s, %%%%function\\n%%s: .skip %d\\n"
        ".size %%s, %d\\n' $f $f $f $f; done | gcc -x assembler - -o %s -shared -nostdlib "
        "-Wl,-e,_start,-Ttext=%#x,-z,separate-code,-z,max-page-size=4096,-z,noexecstack",
        functions, FUNCTION_SIZE, FUNCTION_SIZE, name, TEXT);
}

int replay_setup(void **state)
{
    (void)state;
    build_program("one", "a b c");
    build_program("two", "x y z");
    return 0;
}

static bool begin(void *context, struct interval *interval, struct error *error)
{
    (void)context, (void)interval, (void)error;
    begun++;
    return true;
}

static char *fold(struct profile *profile)
{
    char *folded;
    size_t size;
    FILE *text = open_memstream(&folded, &size);
    CLEANUP(tree_deinit) struct tree tree;
    tree_init(&tree, profile, &(struct tree_options){0});
    folded_write(&tree, text);
    fclose(text);
    return folded;
}

// It runs on another thread, where cmocka's assertions may not. The profile that a sink is given
// may never have been in the journal, so the two are compared.
static bool take(void *context, struct interval *interval)
{
    (void)context;
    struct error error;
    CLEANUP(profile_deinit) struct profile recorded;
    profile_init(&recorded);
    struct profile *profile = interval_read(interval, 0, &error);
    if (!profile || !recording_read_file(&recorded, fileno(interval->journal), "the journal",
                                         &(struct read_request){0}, &error))
        return false;
    vector_push(&results, (struct result){fold(profile), profile->info});
    AUTO_FREE char *folded = fold(&recorded);
    taken++;
    size_t numbers = offsetof(struct profile_info, start_time);
    return !strcmp(folded, vector_last(&results).folded) &&
           !memcmp((char *)&recorded.info + numbers, (char *)&profile->info + numbers,
                   sizeof recorded.info - numbers);
}

void replay_start(struct recorder_options options, pid_t pid)
{
    static const struct sink sink = {.begin = begin, .take = take};
    vector_for_each (result, &results)
        free(result->folded);
    results.count = 0;
    begun = 0;
    taken = 0;
    replay_base = REPLAY_BASE;

    struct error error;
    recording = options;
    recording.counter = counter_find(NULL, &error);
    recording.unwind_mode = UNWIND_MODE_CHAIN;
    assert_non_null(sinks = sinks_create(&sink, 1, &error));
    assert_non_null(recorder = recorder_create(&recording, sinks, &error));
    struct sampler_target target = {pid ? TARGET_PROCESSES : TARGET_COMMAND, &pid, 1, NULL};
    assert_true(recorder_start(recorder, &target, "replay", &error));
}

void replay_round(double milliseconds)
{
    machine_end_round(milliseconds);
    assert_true(recorder_work(recorder, &(struct error){0}));
}

void replay_settle(void)
{
    while (taken + 1 < begun) {
        usleep(100);
        assert_true(recorder_work(recorder, &(struct error){0}));
    }
}

void replay_finish(double milliseconds)
{
    machine_end_round(milliseconds);
    recorder_finish(recorder);
    recorder_destroy(recorder);
    assert_true(sinks_finish(sinks));
    sinks_destroy(sinks);
}

const char *replay_folded(size_t interval)
{
    return interval < results.count ? results.items[interval].folded : NULL;
}

const struct profile_info *replay_info(size_t interval)
{
    return &results.items[interval].info;
}

void replay_map(double milliseconds, pid_t pid, const char *program)
{
    AUTO_FREE char *path = realpath(program, NULL);
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    struct event event = {EVENT_MAPPING, .pid = pid, .tid = pid};
    event.mapping = (struct event_mapping){replay_base + TEXT, TEXT, TEXT, file.st_dev,
                                           file.st_ino,        path, false};
    machine_add_event(milliseconds, event);
}

void replay_show_maps(pid_t pid, const char *program)
{
    AUTO_FREE char *path = realpath(program, NULL);
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    machine_write_proc(pid, "maps", "%lx-%lx r-xp %08x %x:%x %lu %s\n", replay_base + TEXT,
                       replay_base + 2 * TEXT, TEXT, major(file.st_dev), minor(file.st_dev),
                       file.st_ino, path);
}

void replay_exec(double milliseconds, pid_t pid, const char *program)
{
    struct event event = {EVENT_EXEC, .pid = pid, .tid = pid};
    snprintf(event.name, sizeof event.name, "%s", program);
    machine_add_event(milliseconds, event);
    replay_map(milliseconds, pid, program);
}

void replay_fork(double milliseconds, pid_t parent, pid_t pid, pid_t tid)
{
    machine_add_event(milliseconds, (struct event){EVENT_FORK, .pid = pid, .tid = tid,
                                                   .parent = {parent, parent}});
}

void replay_event(double milliseconds, enum event_kind kind, pid_t pid, pid_t tid)
{
    machine_add_event(milliseconds, (struct event){kind, .pid = pid, .tid = tid});
}

struct event replay_stack(enum event_kind kind, pid_t pid, pid_t tid, const char *stack)
{
    static uint64_t chain[16];
    size_t depth = strlen(stack);
    for (size_t i = 0; i < depth; i++)
        chain[i] = replay_base + TEXT + (stack[depth - 1 - i] - '0') * FUNCTION_SIZE + 8;
    struct event event = {kind, .pid = pid, .tid = tid};
    event.sample =
        (struct event_sample){.period = 1000000, .user_chain = chain, .user_depth = depth};
    return event;
}

void replay_sample(double milliseconds, pid_t pid, const char *stack)
{
    machine_add_event(milliseconds, replay_stack(EVENT_SAMPLE, pid, pid, stack));
}
