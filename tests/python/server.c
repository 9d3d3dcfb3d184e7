/* Uses an exported library as servers do: SCENE LIBRARY. The library is the model of test_serving.py. */
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { elements = 64 * 64, callers = 4 };

static void* library;
static int (*model)(const float*, float*);
static int (*set_threads)(int);

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "not so: %s\n", #condition), _exit(1)))

static void load(const char* path) {
  REQUIRE(library = dlopen(path, RTLD_NOW));
  model = dlsym(library, "model");
  set_threads = dlsym(library, "model_set_threads");
}

static int thread_count(void) {
  DIR* folder = opendir("/proc/self/task");
  int count = 0;
  for (const struct dirent* entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
  closedir(folder);
  return count;
}

/* A thread that has been joined stays listed for a moment. */
static int settles_at(int count) {
  for (int tries = 0; tries < 10000 && thread_count() != count; ++tries) usleep(1000);
  return thread_count() == count;
}

static void call(int value) {
  float x[elements], y[elements];
  for (int at = 0; at < elements; ++at) x[at] = (float)(value + at % 64);
  REQUIRE(model(x, y) == 0);
  for (int at = 0; at < elements; ++at) REQUIRE(y[at] == 2 * x[at]);
}

static void* call_for_ever(void* unused) {
  for (int round = 0;; ++round) call(round % 100);
  return unused;
}

static void start_callers(void) {
  pthread_t thread;
  for (int at = 0; at < callers; ++at) pthread_create(&thread, NULL, call_for_ever, NULL);
}

static void call_in_a_child(int threads) {
  const pid_t child = fork();
  if (child == 0) {
    for (int round = 0; round < 20; ++round) call(round);
    REQUIRE(thread_count() == threads);
    exit(0);
  }
  int status = 1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

int main(int count, char** words) {
  REQUIRE(count == 3);
  const char* scene = words[1];
  load(words[2]);
  REQUIRE(set_threads(3) == 3);
  if (strcmp(scene, "fork") == 0) {
    call(1);
    call_in_a_child(3);
    call(2);
  } else if (strcmp(scene, "fork among callers") == 0) {
    start_callers();
    for (int round = 0; round < 30; ++round) call_in_a_child(3);
  } else if (strcmp(scene, "exit among callers") == 0) {
    start_callers();
    call(1);
  } else if (strcmp(scene, "unload") == 0) {
    for (int round = 0; round < 30; ++round) {
      call(round);
      if (round % 10 == 0) usleep(20000);  // The workers are then asleep, and otherwise spinning.
      REQUIRE(dlclose(library) == 0 && !dlopen(words[2], RTLD_NOW | RTLD_NOLOAD) && settles_at(1));
      // A handler that the library had left behind would crash this.
      if (fork() == 0) _exit(0);
      load(words[2]);
      set_threads(3);
    }
  } else if (strcmp(scene, "threads") == 0) {
    for (int threads = 1; threads < 12; threads += 3) {
      REQUIRE(set_threads(threads) == threads && set_threads(-1) == threads);
      call(threads);
      REQUIRE(thread_count() == threads);
    }
    REQUIRE(set_threads(0) == 1);
  } else {
    // A signal that the program blocks must wait for it, and not go to a worker.
    call(1);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    kill(getpid(), SIGTERM);
    REQUIRE(strcmp(scene, "signals") == 0 && sigwaitinfo(&signals, NULL) == SIGTERM);
  }
  return 0;
}
