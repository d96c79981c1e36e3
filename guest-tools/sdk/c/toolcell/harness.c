// Stands in for the host in a native build.
#include "harness.h"
#include "internal.h"

#ifndef __wasm__

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// State is a list of writes, newest first, so a rollback is a return to an earlier head.
typedef struct change {
    tci_pattern key;
    const char *value; // NULL for a delete
    const struct change *earlier;
} change;

static const change *newest;
static const tc_tool *running;
static tc_response (*http_stub)(tc_request request);

static const change *last_change(tci_pattern key) {
    const change *found = newest;
    while (found && (found->key.scope != key.scope || strcmp(found->key.key, key.key) != 0))
        found = found->earlier;
    return found;
}

static const char *load(tci_pattern key) {
    const change *found = last_change(key);
    return found ? found->value : NULL;
}

static void store(tci_pattern key, const char *value) {
    change *fresh = tc_alloc(sizeof *fresh);
    *fresh = (change){{key.scope, tc_format("%s", key.key)}, value, newest};
    newest = fresh;
}

// Grants

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_wild(const char *key) {
    return *key && key[strlen(key) - 1] == '*';
}

static bool covers(tci_pattern pattern, tci_pattern key) {
    size_t length = strlen(pattern.key);
    return pattern.scope == key.scope &&
           strncmp(pattern.key, key.key, is_wild(pattern.key) ? length - 1 : length + 1) == 0;
}

static bool any_covers(const char *const *patterns, tci_pattern key) {
    for (size_t i = 0; i < tci_count(patterns); i++)
        if (covers(tci_parse_pattern(patterns[i]), key))
            return true;
    return false;
}

static bool may_write(tci_pattern key) {
    return key.scope == TC_CALL || any_covers(running->writes, key);
}

static bool may_read(tci_pattern key) {
    return key.scope == TC_CONFIG || may_write(key) || any_covers(running->reads, key);
}

static bool in_call(void) {
    if (!running)
        tc_fail("no tool call is in progress: in a test, run the tool with tc_test_call");
    return running != NULL;
}

static bool check_access(tci_pattern key, bool declared, const char *field) {
    bool valid = *key.key && strlen(key.key) <= 256;
    for (const unsigned char *at = (const unsigned char *)key.key; *at; at++)
        if (*at < 0x20 || *at == 0x7F || (*at == 0xC2 && at[1] < 0xA0))
            valid = false;
    if (!valid)
        tci_refuse(TC_INVALID, "`%s` is not a key: use 1 to 256 bytes with no control character", key.key);
    else if (!declared)
        tci_refuse(TC_DENIED, "the tool did not declare `%s:%s`: add it to .%s", tci_scope_names[key.scope], key.key,
                   field);
    return valid && declared;
}

typedef struct url {
    const char *scheme, *host, *path;
} url;

static url split_url(const char *text) {
    const char *separator = strstr(text, "://");
    if (!separator)
        return (url){"", "", text};
    const char *path = separator + 3 + strcspn(separator + 3, "/?#");
    char *scheme = tci_copy(text, (size_t)(path - text));
    for (char *at = scheme; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    scheme[separator - text] = '\0';
    char *host = scheme + (separator - text) + 3, *port = strrchr(host, ':');
    if (port && strcmp(port, strcmp(scheme, "https") == 0 ? ":443" : ":80") == 0)
        *port = '\0';
    return (url){scheme, host, path + (*path == '/')};
}

// Compares whole segments, so v2 and v2/x are under v2, but v2x is not.
static bool is_under(const char *path, const char *base) {
    size_t length = strlen(base);
    return starts_with(path, base) && (length == 0 || base[length - 1] == '/' || strchr("/?#", path[length]));
}

// Whether a URL is within a declared origin, which may have `*` or `*.` at the start of its host, and a path.
static bool allows(const char *origin, const char *text) {
    url wanted = split_url(origin), given = split_url(text);
    if (starts_with(wanted.host, "*") && strlen(given.host) >= strlen(wanted.host)) {
        wanted.host++;
        given.host += strlen(given.host) - strlen(wanted.host);
    }
    return strcmp(origin, "*") == 0 || (strcmp(given.scheme, wanted.scheme) == 0 &&
                                        strcmp(given.host, wanted.host) == 0 && is_under(given.path, wanted.path));
}

// The host's functions

static int by_bytes(const void *a, const void *b) {
    return strcmp(((const tci_member *)a)->value->text, ((const tci_member *)b)->value->text);
}

static tc_json *list_keys(tci_pattern pattern) {
    tc_json *keys = tc_array();
    for (const change *at = newest; at; at = at->earlier)
        if (at->value && covers(pattern, at->key) && may_read(at->key) && last_change(at->key) == at)
            tc_push(keys, tc_string(at->key.key));
    if (keys->length)
        qsort(keys->members, keys->length, sizeof *keys->members, by_bytes);
    return keys;
}

tc_json *tci_host_get(tc_scope scope, const char *name) {
    tci_pattern key = {scope, name};
    if (!in_call())
        return NULL;
    if (is_wild(name))
        return list_keys(key);
    return check_access(key, may_read(key), "reads") && load(key) ? tc_parse(load(key)) : NULL;
}

void tci_host_set(tc_scope scope, const char *name, const char *value) {
    tci_pattern key = {scope, name};
    if (scope >= TC_CONTEXT)
        tci_refuse(TC_DENIED, "cannot write `%s:%s`: the scope is read-only", tci_scope_names[scope], name);
    else if (!in_call() || !check_access(key, may_write(key), "writes"))
        return;
    else if (value && strlen(value) > 1 << 20)
        tci_refuse(TC_LIMIT, "the value for `%s:%s` is over the limit of 1 MiB", tci_scope_names[scope], name);
    else
        store(key, value);
}

// The harness has no reducers, so there is none to skip.
void tci_host_set_raw(tc_scope scope, const char *name, const char *value) {
    tci_host_set(scope, name, value);
}

tc_response tci_host_send(tc_request request) {
    bool declared = false;
    for (size_t i = 0; in_call() && i < tci_count(running->origins); i++)
        declared = declared || allows(running->origins[i], request.url);
    tc_response response = {0};
    if (!declared)
        tc_fail("the tool did not declare the origin of `%s`: add it to .origins", request.url);
    else if (!http_stub)
        tc_fail("nothing answers %s %s: call tc_test_http", request.method, request.url);
    else
        response = http_stub(request);
    if (response.body && !response.body_length)
        response.body_length = strlen(response.body);
    response.body = tci_copy(response.body, response.body_length);
    return response;
}

// For tests

static void exit_if_failed(void) {
    if (tci_failure) {
        fprintf(stderr, "error: %s\n", tci_failure->message);
        exit(1);
    }
}

void tc_test_reset(void) {
    newest = NULL;
    http_stub = NULL;
    tci_free_all();
}

void tc_test_set(const char *key, const char *value) {
    store(tci_parse_pattern(key), tc_print(tc_parse(value)));
    exit_if_failed();
}

const char *tc_test_get(const char *key) {
    const char *value = load(tci_parse_pattern(key));
    exit_if_failed();
    return value;
}

void tc_test_http(tc_response (*stub)(tc_request request)) {
    http_stub = stub;
}

const char *tc_test_call(const char *tool, const char *args) {
    for (const tc_entry_ *entry = tci_tools; entry; entry = entry->next) {
        exit_if_failed();
        tci_describe(entry);
    }
    exit_if_failed();

    const change *before = newest;
    const tc_entry_ *entry = tci_find_tool(tool);
    running = entry ? &entry->tool : NULL;
    const char *result = tci_call_tool(tool, args);
    running = NULL;
    if (!result) {
        newest = before;
        return tc_format("error: %s", tc_catch()->message);
    }
    for (const change *at = newest; at; at = at->earlier)
        if (at->key.scope == TC_CALL && load(at->key))
            store(at->key, NULL);
    return result;
}

void tc_expect_(const char *actual, const char *expected, const char *file, int line) {
    if (actual && expected ? strcmp(actual, expected) == 0 : actual == expected)
        return;
    fprintf(stderr, "%s:%d: unexpected value\n     got %s\nexpected %s\n", file, line, actual ? actual : "NULL",
            expected ? expected : "NULL");
    exit(1);
}

#endif
