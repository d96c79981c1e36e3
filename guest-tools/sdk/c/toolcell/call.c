// What lasts for one call: its memory and its failure.
#include "internal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct block {
    struct block *previous;
    _Alignas(max_align_t) char bytes[];
} block;

static block *newest;

tc_error *tci_failure;

void *tc_alloc(size_t size) {
    block *fresh = size <= SIZE_MAX - sizeof(block) ? calloc(1, sizeof(block) + size) : NULL;
    if (!fresh) {
        fputs("out of memory\n", stderr);
        abort();
    }
    fresh->previous = newest;
    newest = fresh;
    return fresh->bytes;
}

void tci_free_all(void) {
    tci_failure = NULL;
    while (newest) {
        block *previous = newest->previous;
        free(newest);
        newest = previous;
    }
}

char *tci_copy(const void *bytes, size_t length) {
    char *copy = tc_alloc(length + 1);
    return length ? memcpy(copy, bytes, length) : copy;
}

__attribute__((format(printf, 1, 0))) static char *format_list(const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(NULL, 0, format, args);
    size_t size = length < 0 ? 1 : (size_t)length + 1;
    char *text = tc_alloc(size);
    vsnprintf(text, size, format, again);
    va_end(again);
    return text;
}

char *tc_format(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = format_list(format, args);
    va_end(args);
    return text;
}

__attribute__((format(printf, 2, 0))) static void mark(tc_error_kind kind, const char *format, va_list args) {
    if (tci_failure)
        return;
    char *message = format_list(format, args);
    // The host traps on a message that is not UTF-8.
    char *end = message + strlen(message);
    for (char *at = message; (at += tci_utf8_prefix(at, (size_t)(end - at))) < end;)
        *at = '?';
    tci_failure = tc_alloc(sizeof *tci_failure);
    *tci_failure = (tc_error){kind, message};
}

void tci_refuse(tc_error_kind kind, const char *format, ...) {
    va_list args;
    va_start(args, format);
    mark(kind, format, args);
    va_end(args);
}

tc_json *tc_fail(const char *format, ...) {
    va_list args;
    va_start(args, format);
    mark(TC_FAILED, format, args);
    va_end(args);
    return NULL;
}

const tc_error *tc_catch(void) {
    const tc_error *caught = tci_failure;
    tci_failure = NULL;
    return caught;
}
