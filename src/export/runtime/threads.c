// A thread pool that is safe in a server. See threads.h.
//
// A caller takes a team of workers, offers each a share, and runs the first share itself. Then it takes back any
// offer that is still open and runs that share too. So a call never waits for a worker that is asleep, or that
// another program has pushed off its core: on a busy machine it just runs on fewer threads. An idle worker spins
// for a moment, since the next share usually follows within microseconds, and then sleeps.
#include "threads.h"

#include <stdatomic.h>

#include "libc.h"

enum state { idle, asleep, offered, taken, stopping };

enum {
  /// A worker spins this long before it starts to yield its core, which another library's worker may want.
  spin_nanoseconds = 10 * 1000,
  /// Then it keeps yielding for this long before it sleeps. Waking it costs a caller some microseconds.
  linger_nanoseconds = 2000 * 1000,
  /// Reading the clock takes about as long as one pause.
  pauses_between_clocks = 16,
  most_teams = 256,
};

/// It fills a pair of cache lines, which processors fetch together. An offer then costs one transfer.
struct worker {
  _Alignas(128) _Atomic int state;
  int index;
  int count;
  void (*share)(void* frame, int index, int count);
  void* frame;
  thread_handle thread;
};

static struct team {
  _Alignas(128) _Atomic bool is_taken;
  int size;
  struct worker** workers;
} teams[most_teams];

/// One call at a time may have a team of another pool's threads.
static struct team borrowed;
static _Atomic thread_handle borrower;

static void pause_core(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb");
#endif
}

static int64_t nanoseconds(void) {
  struct time_pair now;
  clock_gettime(clock_monotonic, &now);
  return now.seconds * 1000 * 1000 * 1000 + now.nanoseconds;
}

/// Waits while the state is `from`: by spinning up to `spin`, and then by yielding. False once `limit` has passed.
static bool await_change(struct worker* worker, int from, int64_t spin, int64_t limit) {
  for (int64_t start = 0, waited = 0; waited < limit;) {
    for (int pauses = waited < spin ? pauses_between_clocks : 1; pauses > 0; --pauses) {
      if (atomic_load_explicit(&worker->state, memory_order_acquire) != from) return true;
      pause_core();
    }
    if (waited >= spin) sched_yield();
    const int64_t now = nanoseconds();
    if (start == 0) start = now;
    waited = now - start;
  }
  return false;
}

static bool change_state(struct worker* worker, int from, int to) {
  return atomic_compare_exchange_strong(&worker->state, &from, to);
}

static void tell(struct worker* worker, int state) {
  if (atomic_exchange(&worker->state, state) == asleep) syscall(sys_futex, &worker->state, (long)futex_wake, 1L);
}

static void run_share(struct worker* worker) {
  worker->share(worker->frame, worker->index, worker->count);
  atomic_store_explicit(&worker->state, idle, memory_order_release);
}

static void* work(void* own) {
  struct worker* worker = own;
  int placed_for = 0;
  while (worker->state != stopping) {
    if (!await_change(worker, idle, spin_nanoseconds, linger_nanoseconds) && change_state(worker, idle, asleep)) {
      while (worker->state == asleep) syscall(sys_futex, &worker->state, (long)futex_wait, (long)asleep, NULL);
    }
    if (!change_state(worker, offered, taken)) continue;
    if (placed_for != worker->count) hone_place_worker(worker->index, placed_for = worker->count);
    run_share(worker);
  }
  return NULL;
}

/// A new thread has its creator's cores until it has run once, and the creator may be bound to just one.
static void* place_and_work(void* own) {
  const struct worker* worker = own;
  hone_place_worker(worker->index, worker->index + 1);
  return work(own);
}

static bool add_worker(struct team* team) {
  struct worker** workers = (struct worker**)realloc((void*)team->workers, (team->size + 1) * sizeof *workers);
  if (!workers) return false;
  team->workers = workers;
  struct worker* worker = aligned_alloc(_Alignof(struct worker), sizeof *worker);
  if (!worker) return false;
  *worker = (struct worker){.state = idle, .index = team->size + 1};
  // The program's signals are for its own threads.
  signal_set all, before;
  sigfillset(&all);
  pthread_sigmask(sig_setmask, &all, &before);
  const bool has_started = pthread_create(&worker->thread, NULL, place_and_work, worker) == 0;
  pthread_sigmask(sig_setmask, &before, NULL);
  if (!has_started) return free(worker), false;
  workers[team->size++] = worker;
  return true;
}

/// Callers that come at the same time get a team each, as long as there are cores for them. Null if there are not.
static struct team* take_team(int threads) {
  for (int at = 0; at == 0 || (at < most_teams && (at + 1) * threads <= hone_core_count()); ++at) {
    if (!atomic_exchange_explicit(&teams[at].is_taken, true, memory_order_acquire)) return &teams[at];
  }
  return NULL;
}

void hone_parallel(void (*share)(void* frame, int index, int count), void* frame, int threads) {
  struct team* team = threads <= 1 ? NULL : borrower && borrower == pthread_self() ? &borrowed : take_team(threads);
  if (!team) return share(frame, 0, 1);
  while (team->size < threads - 1) {
    if (!add_worker(team)) threads = team->size + 1;
  }
  for (int at = 0; at < threads - 1; ++at) {
    struct worker* worker = team->workers[at];
    worker->share = share;
    worker->frame = frame;
    worker->count = threads;
    tell(worker, offered);
  }
  share(frame, 0, threads);
  for (int at = 0; at < threads - 1 && hone_steals_shares; ++at) {
    struct worker* worker = team->workers[at];
    if (worker->state == offered && change_state(worker, offered, idle)) share(frame, at + 1, threads);
  }
  // A caller that yielded at once would lose a whole time slice to wait for a share that is nearly done.
  for (int at = 0; at < threads - 1; ++at) {
    await_change(team->workers[at], offered, linger_nanoseconds, INT64_MAX);
    await_change(team->workers[at], taken, linger_nanoseconds, INT64_MAX);
  }
  atomic_store_explicit(&team->is_taken, false, memory_order_release);
}

struct loan {
  int (*thread_number)(void);
  void (*call)(void* frame);
  void* frame;
};

/// A borrowed thread stays only for one call, so it never sleeps.
static void serve_loan(void* terms) {
  const struct loan* loan = terms;
  const int number = loan->thread_number();
  if (number == 0) {
    loan->call(loan->frame);
    for (int at = 0; at < borrowed.size; ++at) borrowed.workers[at]->state = stopping;
    return;
  }
  for (struct worker* worker = borrowed.workers[number - 1]; worker->state != stopping;) {
    await_change(worker, idle, spin_nanoseconds, INT64_MAX);
    if (change_state(worker, offered, taken)) run_share(worker);
  }
}

void hone_borrow_threads(struct hone_lender lender, void (*call)(void* frame), void* frame, int threads) {
  // The first team stands for the cores that this call uses.
  if (threads <= 1 || atomic_exchange(&teams[0].is_taken, true)) return call(frame);
  struct worker workers[threads - 1];
  struct worker* pointers[threads - 1];
  for (int at = 0; at < threads - 1; ++at) {
    workers[at] = (struct worker){.state = idle, .index = at + 1};
    pointers[at] = &workers[at];
  }
  borrowed = (struct team){.size = threads - 1, .workers = pointers};
  borrower = pthread_self();
  lender.run(serve_loan, &(struct loan){lender.thread_number, call, frame}, threads, 0);
  borrower = 0;
  borrowed.workers = NULL;
  atomic_store_explicit(&teams[0].is_taken, false, memory_order_release);
}

/// The child of a fork has none of the workers, and starts its own when it needs them.
static void forget_workers(void) {
  borrower = 0;
  for (struct team* team = teams; team < teams + most_teams; ++team) {
    if (team->is_taken || team->workers) *team = (struct team){.is_taken = false};
  }
}

__attribute__((constructor)) static void watch_for_forks(void) { on_fork(NULL, NULL, forget_workers, teams); }

/// The workers must be gone before their code is unloaded. A team is still taken only if the program is exiting.
__attribute__((destructor)) static void stop_workers(void) {
  forget_fork_handlers(teams);
  for (struct team* team = teams; team < teams + most_teams; ++team) {
    if (atomic_exchange(&team->is_taken, true)) continue;
    for (int at = 0; at < team->size; ++at) {
      tell(team->workers[at], stopping);
      pthread_join(team->workers[at]->thread, NULL);
      free(team->workers[at]);
    }
    free((void*)team->workers);
    team->workers = NULL;
    team->size = 0;
  }
}
