/* Preloaded: appends to the file "syncs" the name of each file that is forced to disk. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int fdatasync(int descriptor) {
    char link[64], name[4096];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    int length = readlink(link, name, sizeof name);
    int log = open("syncs", O_WRONLY | O_CREAT | O_APPEND, 0644);
    dprintf(log, "%.*s\n", length, name);
    close(log);
    return syscall(SYS_fdatasync, descriptor);
}
