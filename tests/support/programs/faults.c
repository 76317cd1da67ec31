/* Preloaded into a writer. It counts the calls that change files under one directory, and spoils the Nth. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>
#include <time.h>
#include <unistd.h>

enum { KILL, TORN, FULL, LOST, SAVED, UNREADABLE };

char directory[4096];
int mode, target, steps, trace = -1;
long clock_shift;

static int is_due(const char *call, const char *path) {
    if (!*directory || strncmp(path, directory, strlen(directory)) || (*call == '?') != (mode == UNREADABLE)) return 0;
    if (trace >= 0) dprintf(trace, "%s %s\n", call, path + strlen(directory));
    /* A disk that is full stays full. */
    return ++steps == target || (mode == FULL && target && steps > target && *call == 'w');
}

static const char *path_of(int fd) {
    static __thread char path[4096];
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t size = *directory ? readlink(link, path, sizeof path - 1) : 0;
    path[size > 0 ? size : 0] = 0;
    return path;
}

#define SPOIL(type, name, call, path, parameters, whole, half)   \
    type name parameters {                                       \
        static type (*real) parameters;                          \
        if (!real) real = dlsym(RTLD_NEXT, #name);               \
        if (!is_due(call, path)) return real whole;              \
        if (mode == TORN) real half;                             \
        if (mode == SAVED) real whole;                           \
        if (mode == KILL || mode == TORN) raise(SIGKILL);        \
        errno = mode == FULL ? ENOSPC : EIO;                     \
        return -1;                                               \
    }

SPOIL(ssize_t, write, "write", path_of(fd), (int fd, const void *b, size_t n), (fd, b, n), (fd, b, n / 2))
SPOIL(ssize_t, pwrite64, "write", path_of(fd), (int fd, const void *b, size_t n, off64_t at), (fd, b, n, at), (fd, b, n / 2, at))
SPOIL(int, ftruncate64, "truncate", path_of(fd), (int fd, off64_t n), (fd, n), (fd, n))
SPOIL(int, fsync, "sync", path_of(fd), (int fd), (fd), (fd))
SPOIL(int, fdatasync, "sync", path_of(fd), (int fd), (fd), (fd))
SPOIL(int, rename, "rename", to, (const char *from, const char *to), (from, to), (from, to))
SPOIL(int, unlink, "unlink", path, (const char *path), (path), (path))
SPOIL(int, mkdir, "mkdir", path, (const char *path, mode_t m), (path, m), (path, m))
SPOIL(ssize_t, read, "?read", path_of(fd), (int fd, void *b, size_t n), (fd, b, n), (fd, b, n))
SPOIL(ssize_t, pread64, "?read", path_of(fd), (int fd, void *b, size_t n, off64_t at), (fd, b, n, at), (fd, b, n, at))

int clock_gettime(clockid_t clock, struct timespec *time) {
    static int (*real)(clockid_t, struct timespec *);
    if (!real) real = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += clock_shift;
    return result;
}
