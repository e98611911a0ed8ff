// jitmap against a naive model: a list of facts, searched whole for each question.
#include "jitmap/jitmap.h"

#include <inttypes.h>
#include <string.h>

#include "jitdump_writer.h"
#include "testing.h"

static uint64_t rejected;

enum {
    SEEDS = 60,
    STEPS = 600,
    QUESTIONS = 6,
    SPACE = 6000,
    GENERATIONS = 3,
};

enum kind {
    LISTED,
    DUMPED,
    ENDED,
};

struct fact {
    enum kind kind;
    uint64_t start, size, time;
    int name;
};

struct model {
    struct jitmap *map;
    struct jitmap_parser *parsers[2];
    struct fact facts[STEPS];
    size_t count;
    const struct model *parent;
    uint64_t fork_time, dumped_until, horizon;
};

static uint64_t below(uint64_t bound)
{
    return random() % bound;
}

static bool covers(const struct fact *fact, uint64_t address)
{
    return address >= fact->start && address < fact->start + fact->size;
}

static const struct fact *own_fact(const struct model *model, uint64_t address, uint64_t time)
{
    const struct fact *last = NULL, *last_unlisted = NULL;
    for (const struct fact *fact = model->facts; fact < model->facts + model->count; fact++) {
        if (!covers(fact, address) || fact->time > time)
            continue;
        if (!last || fact->time >= last->time)
            last = fact;
        if (fact->kind != LISTED && (!last_unlisted || fact->time >= last_unlisted->time))
            last_unlisted = fact;
    }
    bool dump_wins =
        last_unlisted && last_unlisted->kind == DUMPED && last->time <= model->dumped_until;
    return dump_wins ? last_unlisted : last;
}

static const struct fact *present_fact(const struct model *model, uint64_t address, uint64_t time)
{
    const struct fact *fact = NULL;
    for (; model && !fact; time = model->fork_time, model = model->parent)
        fact = own_fact(model, address, time);
    return fact && fact->kind != ENDED ? fact : NULL;
}

static const struct fact *late_fact(const struct model *model, uint64_t address, uint64_t time)
{
    uint64_t next = UINT64_MAX;
    for (const struct fact *fact = model->facts; fact < model->facts + model->count; fact++)
        if (covers(fact, address) && fact->time > time && fact->time < next)
            next = fact->time;
    const struct fact *fact = next == UINT64_MAX ? NULL : own_fact(model, address, next);
    return fact && fact->kind == LISTED ? fact : NULL;
}

// Whether an ancestor wrote that line after it forked.
static bool is_inherited_late(const struct model *model, uint64_t address, int name)
{
    for (; model->parent; model = model->parent) {
        const struct fact *fact = late_fact(model->parent, address, model->fork_time);
        if (fact && fact->name == name)
            return true;
    }
    return false;
}

static void assert_answer(const struct model *model, uint64_t address, uint64_t time,
                          const struct jitmap_function *function)
{
    int name = function ? strtol(function->name, NULL, 10) : -1;
    const struct fact *fact = present_fact(model, address, time);
    if (!fact && !own_fact(model, address, time) && is_inherited_late(model, address, name))
        return;
    if (!fact)
        fact = late_fact(model, address, time);
    assert_int_equal(name, fact ? fact->name : -1);
}

static void ask(const struct model *model, uint64_t now)
{
    uint64_t address = below(SPACE), time = model->horizon + below(now + 2 - model->horizon), until;
    const struct jitmap_function *function = jitmap_find(model->map, address, time, &until);
    assert_true(until > time);
    assert_answer(model, address, time, function);
    assert_answer(model, address, until - 1, function);
}

static void add_fact(struct model *model, struct fact fact)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    AUTO_FREE char *name = must_format("%d", fact.name);
    if (fact.kind == LISTED) {
        buffer_append_format(&bytes, "%" PRIx64 " %" PRIx64 " %s\n", fact.start, fact.size, name);
    } else if (fact.kind == DUMPED) {
        if (!model->dumped_until)
            jitdump_write_header(&bytes, 0);
        if (fact.time < model->dumped_until)
            fact.time = model->dumped_until;
        model->dumped_until = fact.time;
        jitdump_write_load(&bytes, fact.time, fact.start, fact.size, name);
    } else {
        assert_false(jitmap_end_range(model->map, fact.start, fact.start + fact.size, fact.time));
    }
    for (size_t done = 0, size; done < bytes.size; done += size) {
        size = 1 + below(bytes.size - done);
        assert_false(jitmap_parse(model->parsers[fact.kind], bytes.bytes + done, size, fact.time));
    }
    model->facts[model->count++] = fact;
}

// Sizes are odd for lines and even for records, so that no line is a record's duplicate.
static struct fact invent_fact(uint64_t now, int name, bool has_dump)
{
    struct fact fact = {.start = below(SPACE), .time = now - below(10), .name = name};
    fact.kind = !below(8) ? ENDED : has_dump && below(2) ? DUMPED : LISTED;
    fact.size = 2 * (1 + below(1 << below(11))) - (fact.kind == LISTED);
    return fact;
}

static void start(struct model *model, struct model *parent, uint64_t now)
{
    *model = (struct model){.parent = parent, .fork_time = now};
    model->map = parent ? jitmap_fork(parent->map, now) : jitmap_create();
    model->parsers[LISTED] = jitmap_parser_create(model->map, &jitmap_perf_map, &rejected);
    model->parsers[DUMPED] = jitmap_parser_create(model->map, &jitmap_jitdump, &rejected);
}

static void try_seed(unsigned seed)
{
    static struct model family[GENERATIONS];
    size_t born = 0;
    uint64_t now = 20;
    srandom(seed);
    for (int step = 0; step < STEPS; step++, now += below(3)) {
        if (!born || (born < GENERATIONS && !below(200))) {
            start(&family[born], born ? &family[born - 1] : NULL, now);
            born++;
        }
        struct model *model = &family[below(born)];
        add_fact(model, invent_fact(now, step, seed % 2));
        if (seed % 3 && !below(20))
            jitmap_forget_before(model->map, model->horizon = now - 15);
        for (int i = 0; i < QUESTIONS; i++)
            ask(&family[below(born)], now);
    }
    for (size_t i = 0; i < born; i++) {
        ask(&family[born - 1], now);
        jitmap_parser_destroy(family[i].parsers[LISTED]);
        jitmap_parser_destroy(family[i].parsers[DUMPED]);
        jitmap_destroy(family[i].map);
    }
}

TEST(agrees_with_the_model)
{
    for (unsigned seed = 1; seed <= SEEDS; seed++)
        try_seed(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
