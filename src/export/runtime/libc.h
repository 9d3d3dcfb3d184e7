// What the runtime takes from the C library. Its own headers are not at hand for other architectures, and these
// have the same form on all of them. The numbers are Linux's. All of it is in glibc 2.17.
#pragma once

#include <stddef.h>
#include <stdint.h>

void* aligned_alloc(size_t alignment, size_t bytes);
void* calloc(size_t count, size_t bytes);
void* realloc(void* memory, size_t bytes);
void free(void* memory);
char* getenv(const char* name);
int atoi(const char* text);
char* strrchr(const char* text, int letter);
int snprintf(char* text, size_t bytes, const char* format, ...);

enum { open_flags = 02004000 /* O_RDONLY | O_NONBLOCK | O_CLOEXEC */, seek_end = 2, path_max = 4096 };
int open(const char* path, int flags, ...);
long lseek(int file, long offset, int whence);
int close(int file);
char* realpath(const char* path, char* resolved);

enum { prot_read = 1, map_private = 2, madvise_dontneed = 4, madvise_hugepage = 14 };
void* mmap(void* start, size_t bytes, int protection, int flags, int file, long offset);
int munmap(void* start, size_t bytes);
int madvise(void* start, size_t bytes, int advice);

enum { rtld_now = 2, rtld_dl_linkmap = 2 };
struct link_map {  ///< Only its start.
  size_t address;
  const char* name;
};
struct dl_info {
  void* fields[4];
};
void* dlopen(const char* path, int flags);
void* dlsym(void* library, const char* name);
int dladdr1(const void* address, struct dl_info* info, struct link_map** module, int flags);

/// Zeros are an unlocked mutex. It takes 40 bytes on x86-64, and 48 on AArch64.
typedef struct {
  uint64_t words[8];
} mutex;
typedef struct {
  uint64_t words[16];
} signal_set, cpu_set;
typedef unsigned long thread_handle;
enum { sig_setmask = 2 };
int pthread_mutex_lock(mutex* lock);
int pthread_mutex_unlock(mutex* lock);
int pthread_once(int* once, void (*function)(void));
int pthread_create(thread_handle* thread, const void* attributes, void* (*start)(void*), void* argument);
thread_handle pthread_self(void);
int pthread_join(thread_handle thread, void** result);
int pthread_sigmask(int how, const signal_set* set, signal_set* before);
int sigfillset(signal_set* set);
int sched_yield(void);
int getpid(void);

enum { clock_monotonic = 1 };
struct time_pair {
  long seconds, nanoseconds;
};
int clock_gettime(int clock, struct time_pair* time);

#ifdef __x86_64__
enum { sys_futex = 202, sys_set_affinity = 203, sys_get_affinity = 204 };
#else
enum { sys_futex = 98, sys_set_affinity = 122, sys_get_affinity = 123 };
#endif
enum { futex_wait = 128, futex_wake = 129 };  // Both with FUTEX_PRIVATE_FLAG.
long syscall(long number, ...);

/// These two are what `pthread_atfork` and a C compiler's start files come to. `owner` is any address of its own.
int on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
            void* owner) __asm__("__register_atfork");
void forget_fork_handlers(void* owner) __asm__("__cxa_finalize");
