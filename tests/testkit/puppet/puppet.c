// `puppet SCRIPT` does what the script says, so that a test can spell out the program that it traces:
//
//   push outer; repeat 3 { mark step #; kernel A }; pop
//
// A step is a verb, a text, and for some verbs a block. The table at the end lists the verbs. In a text,
// `#` is the round of the innermost loop (from 1), `@` the thread's number, and `\xNN` any byte.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <roctx.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "script.h"

// Linked in only where the test needs a GPU.
__attribute__((weak)) void gpu_launch(char letter), gpu_sync(void), gpu_wait_across_streams(void);

enum { MAX_THREADS = 32, MAX_STARTED = 16 };

static struct thread {
    pthread_t handle;
    roctx_thread_id_t tid;
    const struct step *job;
    long round;
    sem_t go, done;
} threads[MAX_THREADS];

static struct {
    char name[32];
    roctx_range_id_t id;
} started[MAX_STARTED];

static _Thread_local long me, round_now;
static atomic_bool stopping;
static long background_threads;
static volatile long *progress;

static void play(const struct step *step) {
    for (; step; step = step->next) {
        // One buffer for all names, as in real programs: an address says nothing about the text.
        char text[step->longest_text];
        expand(step->text, round_now, me, text);
        step->verb->act(text, step);
    }
}

#define VERB(name) static void name(const char *text, const struct step *step)

// Markers

static roctx_range_id_t *id_of(const char *name) {
    int at = 0;
    while (at < MAX_STARTED - 1 && *started[at].name && strcmp(started[at].name, name)) at++;
    snprintf(started[at].name, sizeof started[at].name, "%s", name);
    return &started[at].id;
}

static roctx_thread_id_t tid_of(const char *number) { return *number ? threads[atoi(number)].tid : 0; }

VERB(mark) { roctxMark(text); }
VERB(push) { roctxRangePush(text); }
VERB(pop) { roctxRangePop(); }
VERB(start) { *id_of(text) = roctxRangeStart(text); }
VERB(stop) { roctxRangeStop(*id_of(text)); }
VERB(range) { roctxRangePush(text), play(step->block), roctxRangePop(); }
VERB(span) {
    roctx_range_id_t id = roctxRangeStart(text);
    play(step->block);
    roctxRangeStop(id);
}
VERB(name_) { roctxNameOsThread(text); }
VERB(pause_) { roctxProfilerPause(tid_of(text)); }
VERB(resume) { roctxProfilerResume(tid_of(text)); }

// The GPU

VERB(kernel) { gpu_launch(*text); }
VERB(sync_) { gpu_sync(); }
VERB(wait_across_streams) { gpu_wait_across_streams(); }

// Loops and threads

static void play_rounds(const struct step *block, long rounds, bool until_stopped) {
    long outer = round_now;
    for (round_now = 1; until_stopped ? !stopping : round_now <= rounds; round_now++) play(block);
    round_now = outer;
}

VERB(repeat) { play_rounds(step->block, atol(text), false); }
VERB(loop) { play_rounds(step->block, 0, true); }
VERB(at) {
    for (char *rest = (char *)text; *rest;)
        if (strtol(rest, &rest, 10) == round_now) play(step->block);
}

static void *take_jobs(void *number) {
    struct thread *self = &threads[me = (long)number];
    roctxGetThreadId(&self->tid);
    while (sem_wait(&self->go) == 0 && self->job) {
        round_now = self->round;
        play(self->job->block);
        sem_post(&self->done);
    }
    return NULL;
}

static void hand_over(long number, const struct step *job) {
    struct thread *other = &threads[number];
    if (!other->job) {
        sem_init(&other->go, 0, 0), sem_init(&other->done, 0, 0);
        pthread_create(&other->handle, NULL, take_jobs, (void *)number);
    }
    other->job = job, other->round = round_now;
    sem_post(&other->go);
}

static void end_thread(long number) {
    hand_over(number, NULL);
    pthread_join(threads[number].handle, NULL);
}

VERB(thread) { hand_over(atol(text), step), sem_wait(&threads[atol(text)].done); }
VERB(join) { end_thread(atol(text)); }
VERB(background) {
    while (background_threads < atol(text)) hand_over(++background_threads, step);
}
VERB(finish) {
    stopping = true;
    for (; background_threads; background_threads--) {
        sem_wait(&threads[background_threads].done);
        end_thread(background_threads);
    }
}

// The process

static void say_caught(int signal) { _exit(write(1, "caught\n", 7) == 7 ? 42 : 1); }

VERB(fork_) {
    if (fork() == 0) play(step->block), exit(0);
}
VERB(reap) {
    for (int status; wait(&status) > 0;)
        if (status) fail("a child failed", "");
}
VERB(exec) { execl("/proc/self/exe", "puppet", step->block_source, NULL), fail("cannot exec", ""); }
VERB(exit_) { exit(atoi(text)); }
VERB(exit_at_once) { _exit(atoi(text)); }
VERB(abort_) { abort(); }
VERB(raise_) { raise(atoi(text)); }
VERB(catch) { signal(atoi(text), say_caught); }
VERB(sleep_) { usleep(atol(text) * 1000); }
VERB(chdir_) {
    if (chdir(text)) fail("cannot enter", text);
}
VERB(close_all) { closefrom(3); }
VERB(create) {
    if (open(text, O_RDWR | O_CREAT, 0644) < 0) fail("cannot create", text);
}

// Talking to the test

VERB(say) { dprintf(1, "%s\n", text); }
VERB(say_pid) { dprintf(1, "pid %d\n", getpid()); }
VERB(say_status) {
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, text, strlen(text))) dprintf(1, "%s", line);
    fclose(status);
}
VERB(say_environment) {
    for (char **variable = environ; *variable; variable++) dprintf(1, "%s\n", *variable);
}
VERB(obey) {
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0; dprintf(1, "done\n")) play(parse(line));
}
VERB(await_file) {
    for (int naps = 0; access(text, F_OK); naps++, usleep(10000))
        if (naps == 12000) fail("gave up waiting for", text);
}
VERB(progress_file) {
    int fd = open(text, O_RDWR | O_CREAT, 0644);
    size_t bytes = MAX_THREADS * sizeof *progress;
    if (ftruncate(fd, bytes)) fail("cannot create", text);
    progress = mmap(NULL, bytes, PROT_WRITE, MAP_SHARED, fd, 0);
}
VERB(report) { progress[me] = round_now; }

const struct verb verbs[] = {
    {"mark", mark},
    {"push", push},
    {"pop", pop},
    {"start", start},
    {"stop", stop},     // the range that was last started under this name, or else id 0
    {"range", range},   // pushes, plays the block, and pops
    {"span", span},     // starts, plays the block, and stops
    {"name", name_},    // this thread
    {"pause", pause_},  // the thread with this number, or else all
    {"resume", resume},

    {"kernel", kernel},  // `kernel A` launches `kernel_A` on this thread's stream, with 65 blocks
    {"sync", sync_},
    {"wait-across-streams", wait_across_streams},

    {"repeat", repeat},
    {"loop", loop},              // repeats until `finish`
    {"at", at},                  // `at 3 7 {..}` plays the block only in those rounds
    {"thread", thread},          // has thread N play the block, and waits; the thread lives on
    {"join", join},              // ends thread N
    {"background", background},  // threads 1 to N each play the block, and nobody waits
    {"finish", finish},          // waits for the background threads

    {"fork", fork_},  // the child plays the block and exits
    {"reap", reap},
    {"exec", exec},  // a new image of this program plays the block
    {"exit", exit_},
    {"_exit", exit_at_once},
    {"abort", abort_},
    {"raise", raise_},
    {"catch", catch},  // on this signal, say "caught" and end with status 42
    {"sleep", sleep_},  // in milliseconds
    {"chdir", chdir_},
    {"close-all", close_all},
    {"create", create},  // a file, which stays open

    {"say", say},
    {"say-pid", say_pid},
    {"say-status", say_status},  // the line of /proc/self/status that starts so
    {"say-environment", say_environment},
    {"obey", obey},  // plays each line of the input, saying "done" after it
    {"await-file", await_file},
    {"progress-file", progress_file},
    {"report", report},  // stores the round in this thread's 8 bytes of the progress file
    {NULL, NULL},
};

int main(int argc, char **argv) {
    if (argc != 2) fail("usage: puppet SCRIPT", "");
    threads[0].tid = gettid();
    play(parse(argv[1]));
}
