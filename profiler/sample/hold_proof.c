#include "sample/hold_proof.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/thread.h"
#include "sample/machine.h"

// From a sample to its holder takes 10 to 30 µs in a virtual machine. An emulated one is slower at
// everything, which is measured by a system call.
#define LONGEST_WAKING (70 * MICROSECOND)
#define WAKING_IN_CALLS 150

#define COMPARED_SIZE 256
#define COMPARED_AFTER_WAITING 8192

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
        switches->last_active = later->time;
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
    // It was let run on in the kernel, so only its stack shows that it has not left that.
    if (evidence->has_waited)
        return evidence->stack_agrees && !evidence->thread.is_real_time;
    // A system call may also have written to the stack. A changed stack is allowed only if the
    // reading was too brief for another CPU to have run the thread and given it back.
    if (evidence->has_preempted && !evidence->thread.is_real_time)
        return evidence->stack_agrees ||
               (evidence->is_in_kernel && evidence->thread.state == 'R' && evidence->is_brief);
    return evidence->is_prompt && evidence->stack_agrees;
}

void hold_proof_wait(struct hold_proof *proof)
{
    proof->waiting_since = clock_now();
    proof->waits++;
}

static struct proven_thread *find_thread(struct hold_proof *proof, pid_t tid)
{
    struct proven_thread *thread = &proof->threads[tid % ARRAY_LENGTH(proof->threads)];
    if (thread->memory.tid != tid) {
        forget(thread);
        thread->memory.tid = tid;
        thread->schedule = status_open_schedule(tid);
    }
    return thread;
}

static long take_switches(struct hold_proof *proof)
{
    proof->waits = 0;
    return proof->switches = count_switches();
}

// A thread in `mmap` or `mprotect` has the lock that a reading needs, and so must run until it lets
// that go. A real-time holder then has the CPU back before the call returns. A page fault gets no
// such chance: if its thread did run on, nothing on the stack need show it.
static void wait_for_memory(struct hold_proof *proof, const struct event *sample)
{
    long before = proof->switches;
    target_memory_read(&find_thread(proof, sample->tid)->memory,
                       sample->sample.registers->stack_pointer, &(char){0}, 1);
    proof->has_waited = take_switches(proof) != before;
}

bool hold_proof_begin(struct hold_proof *proof, const struct event *sample,
                      struct hold_switches switches)
{
    proof->began = clock_now();
    proof->has_preempted = proof->is_real_time && sample->time > proof->waiting_since;
    proof->has_waited = false;
    proof->latency = (switches.left ?: proof->began) - sample->time;
    // To preempt a thread it has slept once. That spares a system call, and can only count too few.
    if (proof->has_preempted && proof->waits == 1)
        proof->switches++;
    else if (!switches.left)
        take_switches(proof);
    proof->waits++; // the count is now good only for this reading
    if (proof->has_preempted && sample->sample.kernel_depth && sample->sample.stack_size &&
        sample_machine.is_in_system_call(sample->sample.registers))
        wait_for_memory(proof, sample);
    proof->reading_since = proof->has_waited ? clock_now() : proof->began;
    return proof->has_preempted ||
           (!switches.last_active && proof->latency <= proof->longest_waking);
}

uint32_t hold_proof_duration(const struct hold_proof *proof)
{
    return MIN(proof->latency + clock_now() - proof->began, UINT32_MAX);
}

bool hold_proof_end(struct hold_proof *proof, const struct event *sample,
                    struct hold_switches switches)
{
    struct proven_thread *thread = find_thread(proof, sample->tid);
    struct hold_evidence evidence = {.cpu = proof->cpu,
                                     .has_preempted = proof->has_preempted,
                                     .has_waited = proof->has_waited,
                                     .is_in_kernel = sample->sample.kernel_depth > 0,
                                     .is_prompt = proof->latency <= proof->longest_waking};
    uint8_t top[COMPARED_AFTER_WAITING];
    size_t size = MIN(sample->sample.stack_size, proof->has_waited ? sizeof top : COMPARED_SIZE);
    if ((size && target_memory_read(&thread->memory, sample->sample.registers->stack_pointer, top,
                                    size) != size) ||
        !status_read_schedule(thread->schedule, &evidence.thread)) {
        forget(thread); // its descriptors may be from before an exec
        return false;
    }
    evidence.stack_agrees = !size || !memcmp(top, sample->sample.stack, size);
    // A system call goes on making records until a real-time holder can begin to read.
    bool was_in_call =
        proof->has_preempted && evidence.is_in_kernel && !evidence.thread.is_real_time;
    bool has_returned = switches.last_active > (was_in_call ? proof->reading_since : 0);
    long before = proof->switches;
    evidence.has_stayed_off = !has_returned && (switches.left || take_switches(proof) == before);
    evidence.is_brief = clock_now() - proof->began <= 3 * proof->longest_waking;
    return hold_proof_decide(&evidence);
}
