#include "sample/hold_proof.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/thread.h"

// From a sample to its holder takes 10 to 30 µs in a virtual machine. An emulated one is slower at
// everything, which is measured by a system call.
#define LONGEST_WAKING (70 * MICROSECOND)
#define WAKING_IN_CALLS 150

#define COMPARED_SIZE 256

// How often the holder has left its CPU.
static long count_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

void hold_switches_note(struct hold_switches *switches, const struct event *sample,
                        const struct event *later)
{
    if (later->tid != sample->tid)
        return;
    if (later->kind == EVENT_SWITCH_OUT)
        switches->left = switches->left ?: later->time;
    else
        switches->has_returned = true;
}

void hold_proof_init(struct hold_proof *proof, int cpu, bool is_real_time)
{
    *proof = (struct hold_proof){.cpu = cpu};
    array_for_each (thread, proof->threads)
        thread->schedule = -1;
    thread_wake_promptly();
    proof->is_real_time = is_real_time && thread_make_real_time();
    uint64_t call = UINT64_MAX;
    for (int i = 0; i < 16; i++) {
        uint64_t began = clock_now();
        count_switches();
        call = MIN(call, clock_now() - began);
    }
    proof->longest_waking = MAX(LONGEST_WAKING, WAKING_IN_CALLS * call);
}

static void forget(struct proven_thread *thread)
{
    target_memory_close(&thread->memory);
    close_indirect(&thread->schedule);
    *thread = (struct proven_thread){.schedule = -1};
}

void hold_proof_forget_threads(struct hold_proof *proof)
{
    array_for_each (thread, proof->threads)
        forget(thread);
}

bool hold_proof_decide(const struct hold_evidence *evidence)
{
    // A thread that was sampled in a system call may have gone on to block in it.
    if (!evidence->has_stayed_off || evidence->thread.cpu != evidence->cpu ||
        (evidence->thread.state != 'R' && !evidence->is_in_kernel))
        return false;
    // A system call may also have written to the stack.
    if (evidence->has_preempted && !evidence->thread.is_real_time)
        return evidence->stack_agrees || (evidence->is_in_kernel && evidence->thread.state == 'R');
    return evidence->is_prompt && evidence->stack_agrees;
}

void hold_proof_wait(struct hold_proof *proof)
{
    proof->waiting_since = clock_now();
}

bool hold_proof_begin(struct hold_proof *proof, const struct event *sample,
                      struct hold_switches switches)
{
    proof->began = clock_now();
    proof->has_preempted = proof->is_real_time && sample->time > proof->waiting_since;
    proof->latency = (switches.left ?: proof->began) - sample->time;
    proof->switches = switches.left ? 0 : count_switches();
    return !switches.has_returned &&
           (proof->has_preempted || proof->latency <= proof->longest_waking);
}

uint32_t hold_proof_duration(const struct hold_proof *proof)
{
    return MIN(proof->latency + clock_now() - proof->began, UINT32_MAX);
}

bool hold_proof_end(struct hold_proof *proof, const struct event *sample,
                    struct hold_switches switches)
{
    struct proven_thread *thread = &proof->threads[sample->tid % ARRAY_LENGTH(proof->threads)];
    if (thread->memory.tid != (pid_t)sample->tid) {
        forget(thread);
        thread->memory.tid = sample->tid;
        thread->schedule = status_open_schedule(sample->tid);
    }
    struct hold_evidence evidence = {.cpu = proof->cpu,
                                     .has_preempted = proof->has_preempted,
                                     .is_in_kernel = sample->sample.kernel_depth > 0,
                                     .is_prompt = proof->latency <= proof->longest_waking};
    uint8_t top[COMPARED_SIZE];
    size_t size = MIN(sample->sample.stack_size, sizeof top);
    if ((size && target_memory_read(&thread->memory, sample->sample.registers->stack_pointer, top,
                                    size) != size) ||
        !status_read_schedule(thread->schedule, &evidence.thread)) {
        forget(thread); // its descriptors may be from before an exec
        return false;
    }
    evidence.stack_agrees = !size || !memcmp(top, sample->sample.stack, size);
    evidence.has_stayed_off =
        !switches.has_returned && (switches.left || count_switches() == proof->switches);
    return hold_proof_decide(&evidence);
}
