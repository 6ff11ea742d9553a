/* A compiler with bugs: `faulty BUG MODULE` meets the named one, with figures from the module. */
#include <assert.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long size;

static void lower_image(void) { assert(size < 20 && "image is too large"); }
static void lower_atomic(void) { assert(size < 20 && "image is too large"); }
static void pick_register(int is_vector) {
    if (is_vector) assert(0);
    assert(0);
}
static int read_past(int *words) { return words[size / 4]; }
static int scan_past(int *words) { return words[size / 4]; }
static int read_freed(int *words) { free(words); return words[0]; }
static int fold_add(int value) { return INT_MAX - 1 + value; }
static int fold_shift(int value) { return 1 << value; }
static int test_first(int *words) { return words[0] ? puts("set") : 0; }
static int test_last(int *words) { return words[size / 4 - 1] ? puts("set") : 0; }
static void write_null(void) { *(volatile long *)0 = size; }
static void write_low(void) { *(volatile long *)size = size; }

int main(int count, char **args) {
    FILE *module = count == 3 ? fopen(args[2], "rb") : NULL;
    if (!module) return 2;
    fseek(module, 0, SEEK_END);
    size = ftell(module);
    int *words = malloc(size);
#define IS(name) !strcmp(args[1], name)
    if (IS("assert-image")) lower_image();
    if (IS("assert-atomic")) lower_atomic();
    if (IS("assert-vector")) pick_register(1);
    if (IS("assert-scalar")) pick_register(0);
    if (IS("asan-read")) return read_past(words);
    if (IS("asan-scan")) return scan_past(words);
    if (IS("asan-freed")) return read_freed(words);
    if (IS("ubsan-add")) printf("%d\n", fold_add(size));
    if (IS("ubsan-shift")) printf("%d\n", fold_shift(size));
    if (IS("msan-first")) test_first(words);
    if (IS("msan-last")) test_last(words);
    if (IS("segv-null")) write_null();
    if (IS("segv-low")) write_low();
    if (IS("heap")) free(words);
    if (IS("exit-phi")) return !!fprintf(stderr, "reading %s\n%s:%ld: error: bad phi %%%ld\n", args[2], args[2], size, size / 9);
    if (IS("exit-loop")) return !!printf("warning: invalid hint\ncannot unroll loop %ld at %p\n", size, (void *)words);
    free(words);
    return 0;
}
