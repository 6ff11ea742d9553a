/* A compiler that crashes without a word: `crashing BUG MODULE`. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN __attribute__((noipa)) static

static int *volatile nowhere;
static volatile int depth;
static sigjmp_buf recovery;

OWN void lower(void) { *nowhere = 1; }
OWN void schedule(void) { *nowhere = 2; }
OWN void lower_again(void) { lower(); depth++; }
OWN void measure(void) { depth = strlen((char *)nowhere); }
OWN void fatal_error(void) { abort(); }
OWN void give_up(void) { fatal_error(); depth++; }
OWN void despair(void) { depth--; fatal_error(); depth++; }
OWN void call_back(void) { ((void (*)(void))nowhere)(); depth++; }
OWN void descend(void);
OWN void ascend(void) { descend(); depth++; }
OWN void descend(void) { ascend(); depth--; }
OWN void *work(void *unused) { schedule(); return unused; }
OWN void pass_on(int number) { signal(number, SIG_DFL); raise(number); }
OWN void apologize(int number) { _exit(number); }
OWN void release_twice(void) { void *volatile block = malloc(8); free(block); free(block); depth++; }
OWN void recover(int number) { siglongjmp(recovery, number); }
OWN void hash(void) { for (int i = 0; i < 1000; i++) depth += i; }
OWN void fold(void) { for (;;) hash(); }
OWN void unroll(void) { mkdir("unrolled", 0777); for (;;) hash(); }
OWN void await(void) { for (;;) pause(); }

/* Whether the module has a word that is this instruction without operands. */
static int has(const char *path, unsigned opcode) {
    FILE *module = fopen(path, "rb");
    unsigned word;
    while (fread(&word, 4, 1, module))
        if (word == (1 << 16 | opcode)) return 1;
    return 0;
}

int main(int count, char **args) {
    if (count != 3) return 2;
#define IS(name) !strcmp(args[1], name)
    if (IS("lower")) lower();
    if (IS("lower-again")) lower_again();
    if (IS("schedule")) schedule();
    if (IS("in-library")) measure();
    if (IS("abort")) give_up();
    if (IS("other-abort")) despair();
    if (IS("null-call")) call_back();
    if (IS("recursion")) descend();
    if (IS("thread")) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
    }
    if (IS("handler")) {
        signal(SIGSEGV, pass_on);
        lower();
    }
    if (IS("exits")) {
        signal(SIGSEGV, apologize);
        lower();
    }
    if (IS("double-free")) release_twice();
    if (IS("survives")) {
        signal(SIGSEGV, recover);
        if (!sigsetjmp(recovery, 1)) lower();
        signal(SIGSEGV, SIG_DFL);
        schedule();
    }
    if (IS("probes") && has(args[2], 252)) {
        signal(SIGSEGV, recover);
        if (!sigsetjmp(recovery, 1)) lower();
        has(args[2], 252);
        fputs("error: cannot discard\n", stderr);
        raise(SIGABRT);
    }
    if (IS("spins") && has(args[2], 252)) fold();
    if (IS("waits") && has(args[2], 252)) await();
    if (IS("two-hangs")) has(args[2], 252) ? fold() : unroll();
    /* The user's bug needs an OpKill. Every other module meets another. */
    if (IS("two-bugs")) has(args[2], 252) ? lower() : schedule();
    if (IS("wanders") && has(args[2], 252)) {
        if (mkdir("odd", 0777) == 0) lower();
        rmdir("odd");
        schedule();
    }
    return 0;
}
