// Waits 900 s in each way that the C library offers, and prints how many microseconds each took.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timeb.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

static const struct timespec LENGTH = {900, 0};

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static struct timespec *later(clockid_t clock) {
    static struct timespec time;
    clock_gettime(clock, &time);
    time.tv_sec += 900;
    return &time;
}

static void *sleeper(void *unused) {
    sleep(1000000);
    return unused;
}

// In seconds, added up.
static long three_old_clocks(void) {
    struct timeb date;
    struct sysinfo machine;
    ftime(&date);
    sysinfo(&machine);
    return date.time + machine.uptime + times(&(struct tms){0}) / sysconf(_SC_CLK_TCK);
}

static void ignore(int signal) { (void)signal; }

#define WAIT(name, ends_rightly)                                                         \
    do {                                                                                 \
        int64_t start = now();                                                           \
        int is_right = (ends_rightly);                                                   \
        printf("%s %s %lld\n", name, is_right ? "ok" : "wrong", (long long)(now() - start)); \
        fflush(stdout);                                                                  \
    } while (0)

int main(void) {
    puts("ready");
    fflush(stdout);
    WAIT("sleep", sleep(900) == 0);
    WAIT("usleep", usleep(900000000) == 0);
    WAIT("nanosleep", nanosleep(&LENGTH, NULL) == 0);
    WAIT("clock_nanosleep", clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, later(CLOCK_REALTIME), NULL) == 0);
    long before = three_old_clocks();
    WAIT("old-clocks", sleep(900) == 0 && three_old_clocks() - before == 3 * 900);

    int pair[2], epoll = epoll_create1(0);
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    struct pollfd file = {pair[0], POLLIN, 0};
    struct timeval left = {900, 0};
    struct epoll_event event;
    fd_set files;
    FD_ZERO(&files);
    FD_SET(pair[0], &files);
    sigset_t all;
    sigfillset(&all);
    WAIT("poll", poll(&file, 1, 900000) == 0);
    WAIT("ppoll", ppoll(&file, 1, &LENGTH, &all) == 0);
    WAIT("select", select(pair[0] + 1, &files, NULL, NULL, &left) == 0 && !FD_ISSET(pair[0], &files) && !left.tv_sec);
    WAIT("epoll_wait", epoll_wait(epoll, &event, 1, 900000) == 0);
    uint64_t count;
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){900, 0}, sizeof left);
    WAIT("SO_RCVTIMEO", recv(pair[0], &count, 1, 0) == -1 && errno == EAGAIN);

    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t calendar = PTHREAD_COND_INITIALIZER, monotonic;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&monotonic, &attributes);
    pthread_mutex_lock(&mutex);
    WAIT("condition", pthread_cond_timedwait(&calendar, &mutex, later(CLOCK_REALTIME)) == ETIMEDOUT);
    WAIT("monotonic-condition", pthread_cond_timedwait(&monotonic, &mutex, later(CLOCK_MONOTONIC)) == ETIMEDOUT);
    WAIT("mutex", pthread_mutex_timedlock(&mutex, later(CLOCK_REALTIME)) == ETIMEDOUT);
    cnd_t condition;
    mtx_t lock;
    cnd_init(&condition);
    mtx_init(&lock, mtx_timed);
    mtx_lock(&lock);
    WAIT("C11-condition", cnd_timedwait(&condition, &lock, later(CLOCK_REALTIME)) == thrd_timedout);
    WAIT("C11-mutex", mtx_timedlock(&lock, later(CLOCK_REALTIME)) == thrd_timedout);
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    WAIT("semaphore", sem_timedwait(&semaphore, later(CLOCK_REALTIME)) == -1 && errno == ETIMEDOUT);
    int word = 0;
    WAIT("futex", syscall(SYS_futex, &word, FUTEX_WAIT, 0, &LENGTH, 0, 0) == -1 && errno == ETIMEDOUT);
    // The kernel lets each of these block for a moment.
    for (int round = 0; round < 2000; round++) syscall(SYS_futex, &word, FUTEX_WAIT, 0, &(struct timespec){0}, 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, sleeper, NULL);
    WAIT("join", pthread_timedjoin_np(thread, NULL, later(CLOCK_REALTIME)) == ETIMEDOUT);
    void *result;
    WAIT("cancel", !sleep(900) && !pthread_cancel(thread) && !pthread_join(thread, &result) && result == PTHREAD_CANCELED);

    int timerfd = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timerfd, 0, &(struct itimerspec){{400, 0}, {100, 0}}, NULL);
    WAIT("timerfd", !sleep(800) && read(timerfd, &count, 8) == 8 && count == 2 && read(timerfd, &count, 8) == 8);
    close(timerfd);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    WAIT("alarm", alarm(5) == 0 && alarm(900) == 5 && sleep(1000) == 100);
    timer_t timer;
    timer_create(CLOCK_REALTIME, NULL, &timer);
    WAIT("timer", timer_settime(timer, 0, &(struct itimerspec){{0, 0}, LENGTH}, NULL) == 0 && pause() == -1);

    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    sigprocmask(SIG_BLOCK, &all, NULL);
    WAIT("signals-reset-and-blocked", sleep(900) == 0);
    WAIT("sigtimedwait", sigtimedwait(&all, NULL, &LENGTH) == -1 && errno == EAGAIN);
    WAIT("system", system("sleep 900") == 0);
    WAIT("empty-environment", system("env -i sleep 900") == 0);
    int ends[2];
    if (pipe(ends) == 0 && fork() == 0) {
        if (daemon(1, 1) == 0) sleep(900);
        _exit(0);
    }
    WAIT("daemon", close(ends[1]) == 0 && read(ends[0], &count, 1) == 0);
    puts("done");
    fflush(stdout);
    pause();
}
