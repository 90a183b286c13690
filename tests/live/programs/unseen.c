// Waits in a way that the shim cannot see, as a runtime with system calls of its own would.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int main(int count, char **words) {
    long (*call)(long, ...) = dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall");
    puts("ready");
    fflush(stdout);
    sleep(5);
    if (count > 1 && strcmp(words[1], "timerfd") == 0) {
        call(SYS_timerfd_create, CLOCK_MONOTONIC, 0);
        pause();
    }
    if (count > 1 && strcmp(words[1], "adjust") == 0) {
        // With no amount it only asks, so it is harmless even if it gets through.
        adjtime(NULL, &(struct timeval){0});
        pause();
    }
    if (count > 1 && strcmp(words[1], "terminal") == 0) {
        posix_openpt(O_RDWR);
        pause();
    }
    call(SYS_nanosleep, &(struct timespec){900, 0}, NULL);
}
