// Preloaded, this makes a program find a poorer file system or kernel. FAULTS holds any of:
//
//   no-mappings      shared mappings fail
//   no-locks         locks fail
//   no-fallocate     space cannot be reserved
//   no-close-range   the kernel is older than Linux 5.9
//   no-threads       the tracer can start no thread
//   full-at=BYTES    no file in a journal folder can grow beyond this, but for the trace that is made there
//   die-writing      the process is killed while it writes a trace
//   die-tidying      or once it has removed the first of the journals
//   die-copying      a reader is killed as it begins to copy a live journal
//   stop-copying     or stopped
//   stop-opening=N   a reader is stopped as it opens a journal for the Nth time
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define ALSO_64(name) extern __typeof__(name##64) name##64 __attribute__((alias(#name)));

static const char *fault(const char *name) {
    const char *faults = getenv("FAULTS");
    return faults ? strstr(faults, name) : NULL;
}

static int path_has(int fd, const char *part) {
    char link[48], path[4096] = "";
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, part);
}

static int suffers(int fd, const char *name) { return fault(name) && path_has(fd, "/rtl-test-"); }

static int is_full(int fd, off_t end) {
    const char *limit = fault("full-at=");
    return limit && end > atol(limit + strlen("full-at=")) && path_has(fd, ".journal/") && !path_has(fd, "/.rtl-");
}

static int fail(int code) {
    errno = code;
    return -1;
}

// The tracer reaches its journal without the C library, so those faults are the kernel's doing.
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define UNLESS(test, value, skip) BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, skip)
#define REFUSE(code) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | code)
#define FILTER(...)                                                                                  \
    do {                                                                                             \
        struct sock_filter rules[] = {LOAD(nr), __VA_ARGS__, BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}; \
        struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};                            \
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) abort(); \
    } while (0)

__attribute__((constructor)) static void install_filters(void) {
    const char *full = fault("full-at=");
    if (full) {
        unsigned limit = atol(full + strlen("full-at="));
        FILTER(UNLESS(BPF_JEQ, SYS_pwritev, 3), LOAD(args[3]), UNLESS(BPF_JGE, limit, 1), REFUSE(ENOSPC));
        FILTER(UNLESS(BPF_JEQ, SYS_fallocate, 6), LOAD(args[2]), BPF_STMT(BPF_MISC | BPF_TAX, 0), LOAD(args[3]),
               BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0), UNLESS(BPF_JGT, limit, 1), REFUSE(ENOSPC));
    }
    if (fault("no-fallocate")) FILTER(UNLESS(BPF_JEQ, SYS_fallocate, 1), REFUSE(EOPNOTSUPP));
    if (fault("no-close-range")) FILTER(UNLESS(BPF_JEQ, SYS_close_range, 1), REFUSE(ENOSYS));
    if (fault("no-threads"))
        FILTER(UNLESS(BPF_JEQ, SYS_clone, 3), LOAD(args[0]), UNLESS(BPF_JSET, CLONE_THREAD, 1), REFUSE(EAGAIN));
    if (fault("no-mappings"))
        FILTER(UNLESS(BPF_JEQ, SYS_mmap, 5), LOAD(args[3]), UNLESS(BPF_JEQ, MAP_SHARED, 3), LOAD(args[2]),
               UNLESS(BPF_JSET, PROT_WRITE, 1), REFUSE(ENODEV));
}

int flock(int fd, int operation) {
    return suffers(fd, "no-locks") ? fail(ENOSYS) : NEXT(flock)(fd, operation);
}

int fcntl(int fd, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    int locks = command == F_GETLK || command == F_SETLK || command == F_SETLKW ||
                command == F_OFD_GETLK || command == F_OFD_SETLK || command == F_OFD_SETLKW;
    return locks && suffers(fd, "no-locks") ? fail(ENOLCK) : NEXT(fcntl)(fd, command, argument);
}
ALSO_64(fcntl)

ssize_t pwrite(int fd, const void *data, size_t bytes, off_t offset) {
    if (fault("die-writing") && bytes >= 6 && !memcmp(data, "SQLite", 6)) raise(SIGKILL);
    return is_full(fd, offset + bytes) ? fail(ENOSPC) : NEXT(pwrite)(fd, data, bytes, offset);
}
ALSO_64(pwrite)

static void interrupt(int signal) { fputs("interrupted\n", stderr), raise(signal); }

off_t lseek(int fd, off_t offset, int from) {
    if (suffers(fd, "die-copying") && path_has(fd, ".journal/")) interrupt(SIGKILL);
    if (suffers(fd, "stop-copying") && path_has(fd, ".journal/")) interrupt(SIGSTOP);
    return NEXT(lseek)(fd, offset, from);
}
ALSO_64(lseek)

int openat(int folder, const char *path, int flags, ...) {
    static int opened;
    const char *nth = fault("stop-opening=");
    if (nth && strstr(path, ".journal") && ++opened == atoi(nth + strlen("stop-opening="))) interrupt(SIGSTOP);
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    return NEXT(openat)(folder, path, flags, mode);
}

int unlinkat(int folder, const char *path, int flags) {
    const char *extension = strrchr(path, '.');
    int result = NEXT(unlinkat)(folder, path, flags);
    if (fault("die-tidying") && extension && !strcmp(extension, ".journal")) raise(SIGKILL);
    return result;
}

int unlink(const char *path) { return unlinkat(AT_FDCWD, path, 0); }
