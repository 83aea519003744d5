// Preloaded, this makes a test's scratch folder behave like a poorer file system. FAULTS holds any of:
//
//   no-mappings      shared mappings fail
//   no-locks         locks fail
//   no-fallocate     space cannot be reserved
//   full-at=BYTES    no file in a journal folder can grow beyond this
//   die-writing      the process is killed while it writes a trace
//   die-tidying      or once it has removed the first of the journals
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define ALSO_64(name) extern __typeof__(name##64) name##64 __attribute__((alias(#name)));

static const char *fault(const char *name) {
    const char *faults = getenv("FAULTS");
    return faults ? strstr(faults, name) : NULL;
}

static int path_has(int fd, const char *part) {
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, part);
}

static int suffers(int fd, const char *name) { return fault(name) && path_has(fd, "/rtl-test-"); }

static int is_full(int fd, off_t end) {
    const char *limit = fault("full-at=");
    return limit && end > atol(limit + strlen("full-at=")) && path_has(fd, ".journal/");
}

static int fail(int code) {
    errno = code;
    return -1;
}

void *mmap(void *address, size_t bytes, int access, int flags, int fd, off_t offset) {
    if (flags & MAP_SHARED && suffers(fd, "no-mappings")) return fail(ENODEV), MAP_FAILED;
    return NEXT(mmap)(address, bytes, access, flags, fd, offset);
}
ALSO_64(mmap)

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

int fallocate(int fd, int mode, off_t offset, off_t bytes) {
    if (suffers(fd, "no-fallocate")) return fail(EOPNOTSUPP);
    return is_full(fd, offset + bytes) ? fail(ENOSPC) : NEXT(fallocate)(fd, mode, offset, bytes);
}
ALSO_64(fallocate)

int posix_fallocate(int fd, off_t offset, off_t bytes) {
    if (suffers(fd, "no-fallocate")) return EOPNOTSUPP;
    return is_full(fd, offset + bytes) ? ENOSPC : NEXT(posix_fallocate)(fd, offset, bytes);
}
ALSO_64(posix_fallocate)

ssize_t pwrite(int fd, const void *data, size_t bytes, off_t offset) {
    if (fault("die-writing") && bytes >= 6 && !memcmp(data, "SQLite", 6)) raise(SIGKILL);
    return is_full(fd, offset + bytes) ? fail(ENOSPC) : NEXT(pwrite)(fd, data, bytes, offset);
}
ALSO_64(pwrite)

ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t offset) {
    off_t end = offset;
    for (int at = 0; at < count; at++) end += parts[at].iov_len;
    return is_full(fd, end) ? fail(ENOSPC) : NEXT(pwritev)(fd, parts, count, offset);
}
ALSO_64(pwritev)

int unlinkat(int folder, const char *path, int flags) {
    const char *extension = strrchr(path, '.');
    int result = NEXT(unlinkat)(folder, path, flags);
    if (fault("die-tidying") && extension && !strcmp(extension, ".journal")) raise(SIGKILL);
    return result;
}

int unlink(const char *path) { return unlinkat(AT_FDCWD, path, 0); }
