#include "samplers/stacks/triggers.h"

#include "base/hash.h"
#include "base/memory.h"
#include "probes/hooks.h"
#include "runtime/callers.h"
#include "runtime/process.h"
#include "runtime/thread_start.h"
#include "runtime/thread_state.h"
#include "samplers/counters/sampler.h"
#include "samplers/proc_text.h"
#include "unwind/unwind.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct trigger_plan *plan;
/* Both are ignored by default, so one that comes after an exec or a reset of handlers does no harm.
 */
static const int choices[] = {SIGURG, SIGWINCH};
static _Atomic int own_signal;
static _Atomic int reserved_signal; /* kept unblocked from the start, before it has our handler */
static _Atomic uint64_t claimed_signals; /* by the application */
static _Atomic pid_t reserving_tid;
static __thread bool wants_it_blocked __attribute__((tls_model("initial-exec")));
static struct sampled_thread *_Atomic first_thread;

static clockid_t cpu_clock(pid_t tid, bool counts_system_time)
{
    enum { USER_TIME = 1, ALL_TIME = 2, OF_A_THREAD = 4 };
    return (clockid_t)(~(unsigned)tid << 3 | OF_A_THREAD |
                       (counts_system_time ? ALL_TIME : USER_TIME));
}

/* By a system call, since a preloaded library may bend libc's clocks, and not be safe in a handler.
 */
static uint64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};
    syscall(SYS_clock_gettime, clock, &now);
    return (uint64_t)(now.tv_sec * NS_PER_S + now.tv_nsec);
}

uint64_t thread_cpu_ns(pid_t tid, bool counts_system_time)
{
    return read_clock(cpu_clock(tid, counts_system_time));
}

bool triggers_are_in_window(void)
{
    uint64_t now_ns =
        plan->begin_ns || plan->end_ns != UINT64_MAX ? read_clock(CLOCK_MONOTONIC) : 0;
    return now_ns >= plan->begin_ns && now_ns < plan->end_ns &&
           traced_process.phase == PHASE_RECORDING && !traced_process.paused &&
           !traced_process.is_over;
}

static uint64_t next_interval_ns(struct sampled_thread *thread)
{
    thread->random = hash_add(thread->random, 0);
    return plan->period_ns - plan->jitter_ns / 2 + thread->random % (plan->jitter_ns + 1);
}

static void set_timer_to(const struct sampled_thread *thread, int flags, uint64_t ns)
{
    struct itimerspec when = {.it_value = {(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)}};
    syscall(SYS_timer_settime, thread->timer, flags, &when, NULL);
}

/* The timer fires at the kernel's ticks, so its times are absolute, lest each round up. It is set
 * for one signal at a time, so that none pile up. */
static void set_timer(struct sampled_thread *thread, uint64_t now_ns)
{
    thread->due_ns += next_interval_ns(thread);
    thread->due_ns = (uint64_t)MAX((int64_t)thread->due_ns, (int64_t)now_ns + 1);
    set_timer_to(thread, TIMER_ABSTIME, thread->due_ns);
}

/* The first sample comes at a random point of a period and stands for all of it, so that threads
 * with shorter lives get their share. */
static uint64_t first_interval_ns(struct sampled_thread *thread, uint64_t period_ns)
{
    thread->random = hash_add(thread->random, 0);
    return 1 + thread->random % period_ns;
}

static void keep_sample(struct sampled_thread *thread, const void *context, uint32_t counter,
                        uint64_t weight)
{
    uint64_t *words = thread->scratch, head = thread->head;
    if (!weight || !triggers_are_in_window())
        return;
    struct raw_sample sample = {runtime_now(), weight, counter,
                                (uint32_t)unwind_interrupted(context, this_thread.note == NOTE_BUSY,
                                                             words + HEAD_WORDS,
                                                             callers_depth(CALLERS_AT_SAMPLES))};
    size_t count = HEAD_WORDS + sample.frame_count;
    if (head + count - thread->tail > RING_WORDS) {
        thread->lost++;
        return;
    }
    memcpy(words, &sample, sizeof sample);
    for (size_t i = 0; i < count; i++)
        thread->ring[(head + i) % RING_WORDS] = words[i];
    thread->head = head + count;
}

/* Each sample stands for the CPU time since the last, so two triggers of time do not add up. */
static void sample_by_time(struct sampled_thread *thread, const void *context, bool is_timer)
{
    uint64_t now_ns = thread_cpu_ns(thread->tid, plan->counts_system_time);
    uint64_t passed_ns = now_ns - thread->sampled_ns;
    bool has_both = plan->uses_timer && thread->events[0].is_open && !plan->triggers[0].counter;
    if (!is_timer && (plan->jitter_ns || thread->is_new))
        ioctl(thread->events[0].file.fd, PERF_EVENT_IOC_PERIOD,
              &(uint64_t){next_interval_ns(thread)});
    if (is_timer && !has_both && thread->is_new)
        passed_ns = MAX(plan->period_ns, plan->tick_ns);
    thread->is_new &= is_timer && has_both;
    if (!is_timer && !plan->counts_system_time) { /* that clock is too coarse, and this one fires
                                                     only in user mode */
        keep_sample(thread, context, 0, plan->period_ns);
    } else if (!has_both || passed_ns >= (is_timer ? 2 * plan->period_ns : plan->period_ns / 8)) {
        keep_sample(thread, context, 0, passed_ns);
        thread->sampled_ns = now_ns;
    }
    if (is_timer)
        set_timer(thread, now_ns);
}

static void sample_by_event(struct sampled_thread *thread, const void *context, size_t place)
{
    const struct trigger *trigger = &plan->triggers[place];
    uint64_t count;
    if (!trigger->counter) {
        sample_by_time(thread, context, false);
    } else if (syscall(SYS_read, thread->events[place].file.fd, &count, sizeof count) ==
               sizeof count) {
        if (!trigger->set || trigger->set == counters_set_of(thread->app))
            keep_sample(thread, context, trigger->counter, count - thread->events[place].count);
        thread->events[place].count = count;
    }
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    int saved_errno = errno;
    pid_t tid = (pid_t)syscall(SYS_gettid);
    struct sampled_thread *thread = first_thread;
    while (thread && thread->tid != tid)
        thread = thread->next;
    if (thread && info->si_code == SI_TIMER && thread->timer >= 0)
        sample_by_time(thread, context, true);
    for (size_t i = 0; thread && info->si_code == POLL_IN && i < plan->count; i++)
        if (thread->events[i].is_open && thread->events[i].file.fd == info->si_fd)
            sample_by_event(thread, context, i);
    errno = saved_errno;
}

static uint64_t bit_of(int number)
{
    return UINT64_C(1) << (number - 1);
}

static void set_blocked(int how, int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(how, &only, NULL);
}

/* As against a set of all signals, or all but a few, which has no interest in this one. */
static bool singles_out(const sigset_t *set, int number)
{
    return sigismember(set, number) == 1 && sigismember(set, SIGRTMAX - 3) != 1;
}

static int find_free_signal(int excluded)
{
    struct sigaction theirs;
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (choices[i] != excluded && !(claimed_signals & bit_of(choices[i])) &&
            sigaction(choices[i], NULL, &theirs) == 0 && theirs.sa_handler == SIG_DFL)
            return choices[i];
    return 0;
}

void triggers_let_signal_in(void)
{
    int number = reserved_signal;
    if (number)
        set_blocked(SIG_UNBLOCK, number);
}

void triggers_reserve_signal(bool is_wanted)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        claimed_signals |= singles_out(&blocked, choices[i]) ? bit_of(choices[i]) : 0;
    reserved_signal = is_wanted ? find_free_signal(0) : 0;
    reserving_tid = (pid_t)syscall(SYS_gettid);
    wants_it_blocked |= reserved_signal && sigismember(&blocked, reserved_signal) == 1;
    triggers_let_signal_in();
}

/* A program's alternate stack may be too small for any signal. But Go's own stacks are smaller
 * still, and Go is known by its handler of SIGURG, which runs on the alternate one. */
static int stack_flag(void)
{
    struct sigaction urgent;
    return sigaction(SIGURG, NULL, &urgent) == 0 ? urgent.sa_flags & SA_ONSTACK : 0;
}

bool triggers_install(struct trigger_plan *wanted)
{
    struct sigaction ours = {.sa_sigaction = on_signal,
                             .sa_flags = SA_SIGINFO | SA_RESTART | stack_flag()};
    sigfillset(&ours.sa_mask);
    plan = wanted;
    int number = find_free_signal(0);
    if (number != reserved_signal)
        reserving_tid = 0;
    reserved_signal = 0;
    if (number && sigaction(number, &ours, NULL) == 0)
        reserved_signal = own_signal = wanted->signal = number;
    return own_signal;
}

bool triggers_own_their_signal(void)
{
    struct sigaction current;
    return own_signal && sigaction(own_signal, NULL, &current) == 0 &&
           current.sa_sigaction == on_signal;
}

/* The reset also discards those that are pending. */
void triggers_uninstall(void)
{
    bool is_ours = triggers_own_their_signal();
    int number = atomic_exchange(&own_signal, 0);
    reserved_signal = 0;
    for (struct sampled_thread *thread = first_thread; thread; thread = thread->next)
        triggers_stop(thread);
    if (is_ours && number)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

void triggers_make_way(int number)
{
    if (!number || number != reserved_signal || !process_is_traced())
        return;
    int saved_errno = errno;
    if (own_signal)
        triggers_uninstall();
    else
        reserved_signal = find_free_signal(number);
    if (wants_it_blocked)
        set_blocked(SIG_BLOCK, number);
    errno = saved_errno;
}

void triggers_make_way_for_set(const sigset_t *set)
{
    for (size_t i = 0; set && reserved_signal && i < COUNT_OF(choices); i++) {
        if (singles_out(set, choices[i]) && process_is_traced()) {
            claimed_signals |= bit_of(choices[i]);
            triggers_make_way(choices[i]);
        }
    }
}

/* A signal that was held back would interrupt the sigsuspend or ppoll that lets it through, or be
 * handed to sigwait. */
static long change_mask(const struct hook *hook, const long *words)
{
    sigset_t mask;
    const sigset_t *wanted = (const sigset_t *)words[1];
    int how = (int)words[0];
    if (how != SIG_UNBLOCK)
        triggers_make_way_for_set(wanted);
    int number = reserved_signal;
    if (number && wanted && process_is_traced()) {
        if (how == SIG_SETMASK || sigismember(wanted, number) == 1)
            wants_it_blocked = how != SIG_UNBLOCK && sigismember(wanted, number) == 1;
        mask = *wanted;
        sigdelset(&mask, number);
        wanted = how == SIG_UNBLOCK ? wanted : &mask;
    }
    return hook_call(hook, (const long[HOOK_WORDS]){how, (long)wanted, words[2]});
}
WORD_HOOK(sigprocmask, PROBE_SIGNAL_MASKS, change_mask(hook, words))
WORD_HOOK(pthread_sigmask, PROBE_SIGNAL_MASKS, change_mask(hook, words))
WORD_HOOK(signalfd, PROBE_SIGNAL_MASKS,
          (triggers_make_way_for_set((const sigset_t *)words[1]), hook_call(hook, words)))

/* During these calls the kernel shows their mask in place of the thread's own. */
static bool sleeps_under_other_mask(pid_t tid)
{
    static const struct {
        long number;
        int mask_at;
    } calls[] = {
        {SYS_ppoll, 3},         {SYS_pselect6, 5},        {SYS_epoll_pwait, 4},
        {SYS_rt_sigsuspend, 0}, {SYS_rt_sigtimedwait, 0},
#ifdef SYS_epoll_pwait2
        {SYS_epoll_pwait2, 4},
#endif
    };
    char *rest;
    long number = strtol(proc_read("/proc/self/task/%d/syscall", tid), &rest, 10);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        for (int place = 0; calls[i].number == number && place <= calls[i].mask_at; place++)
            if (strtoull(rest, &rest, 16) && place == calls[i].mask_at)
                return true;
    return false;
}

/* Of another thread. Only libc blocks its own first signal, for a moment, as in pthread_create. */
static bool may_block_signal(pid_t tid)
{
    if (tid == reserving_tid)
        return false;
    if (sleeps_under_other_mask(tid))
        return true;
    const char *text = proc_find(proc_read("/proc/self/task/%d/status", tid), "SigBlk:");
    uint64_t blocked = text ? strtoull(text, NULL, 16) : 0;
    return blocked & bit_of(plan->signal) ? !(blocked & bit_of(__SIGRTMIN))
                                          : sleeps_under_other_mask(tid);
}

static bool start_timer(struct sampled_thread *thread, pid_t tid)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = plan->signal};
    event._sigev_un._tid = tid;
    if (syscall(SYS_timer_create, cpu_clock(tid, plan->counts_system_time), &event,
                &thread->timer) != 0)
        return false;
    /* It fires at the next tick, so each tick of the first period gets the same chance. This once
     * the time is relative, since one that had passed would fire here and now. */
    uint64_t tick_ns = MAX(plan->tick_ns, 1);
    uint64_t wait_ns = first_interval_ns(thread, MAX(plan->period_ns, tick_ns)) - 1;
    thread->due_ns += wait_ns - tick_ns / 2;
    set_timer_to(thread, 0, wait_ns - wait_ns % tick_ns + 1);
    return true;
}

static bool start_event(struct sampled_thread *thread, pid_t tid, size_t place)
{
    struct perf_event_attr attribute = plan->triggers[place].attribute;
    struct perf_file *file = &thread->events[place].file;
    bool keeps_time = !plan->triggers[place].counter;
    if (keeps_time) {
        uint64_t first_ns = first_interval_ns(thread, plan->period_ns);
        attribute.sample_period = MAX(first_ns, LEAST_INTERVAL_NS);
    }
    if (!perf_open(file, &attribute, tid, NULL))
        return false;
    if (keeps_time)
        thread->sampled_ns -= plan->period_ns - attribute.sample_period;
    thread->events[place].count = 0;
    thread->events[place].is_open = true;
    return fcntl(file->fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
           fcntl(file->fd, F_SETSIG, plan->signal) == 0 && fcntl(file->fd, F_SETFL, O_ASYNC) == 0 &&
           ioctl(file->fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

static struct sampled_thread *take_unused(void)
{
    struct sampled_thread *thread = first_thread;
    while (thread && thread->app)
        thread = thread->next;
    if (!thread && (thread = memory_map(sizeof *thread))) {
        thread->next = first_thread;
        first_thread = thread;
    }
    return thread;
}

static void arm(struct sampled_thread *thread, pid_t tid, const char **problem)
{
    thread->is_armed = thread->is_new = true;
    thread->due_ns = thread->sampled_ns = thread_cpu_ns(tid, plan->counts_system_time);
    if (plan->uses_timer && !start_timer(thread, tid) && errno != EINVAL) /* it has ended */
        *problem = "the kernel gives no more timers; raise ulimit -i";
    for (size_t i = 0; i < plan->count; i++)
        if (!start_event(thread, tid, i) && errno != ESRCH)
            *problem = perf_explain(errno, &plan->triggers[i].attribute);
}

/* Helpers that block all signals and hardly run are common, and no loss. */
void triggers_retry(struct sampled_thread *thread, const char **problem)
{
    enum { NOTABLE_NS = 50 * NS_PER_MS };
    pid_t tid = thread->tid;
    uint64_t now_ns = tid && !thread->is_armed ? thread_cpu_ns(tid, plan->counts_system_time) : 0;
    if (!now_ns || now_ns == thread->due_ns)
        return;
    thread->due_ns = now_ns;
    if (!may_block_signal(tid))
        arm(thread, tid, problem);
    else if (now_ns - thread->sampled_ns >= NOTABLE_NS && !thread_is_librarys(tid))
        *problem = plan->signal == SIGURG ? "they block SIGURG" : "they block SIGWINCH";
}

struct sampled_thread *triggers_start(const struct app_thread *app, const char **problem)
{
    struct sampled_thread *thread = own_signal ? take_unused() : NULL;
    if (!thread)
        return NULL;
    thread->app = app;
    thread->timer = -1;
    thread->is_armed = false;
    thread->random = hash_add(traced_process.rank, (uint64_t)app->tid);
    thread->due_ns = thread->sampled_ns = thread_cpu_ns(app->tid, plan->counts_system_time);
    thread->tid = app->tid;
    bool is_own = app->tid == syscall(SYS_gettid);
    if (is_own)
        triggers_let_signal_in();
    if (is_own || !may_block_signal(app->tid))
        arm(thread, app->tid, problem);
    return thread;
}

void triggers_stop(struct sampled_thread *thread)
{
    if (!atomic_exchange(&thread->tid, 0))
        return;
    if (thread->timer >= 0)
        syscall(SYS_timer_delete, thread->timer);
    for (size_t i = 0; i < plan->count; i++) {
        if (!atomic_exchange(&thread->events[i].is_open, false))
            continue;
        if (perf_is_ours(&thread->events[i].file)) /* a child may hold it open */
            ioctl(thread->events[i].file.fd, PERF_EVENT_IOC_DISABLE, 0);
        perf_close(&thread->events[i].file);
    }
}
