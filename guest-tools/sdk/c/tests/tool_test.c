#include "../toolcell/harness.h"
#include "../toolcell/internal.h"

#include <assert.h>
#include <string.h>

// The tool runs whichever function a test chooses.
static tc_json *(*body)(void);

TC_TOOL(probe, .name = "the-probe", .reads = TC_LIST("user:name", "app:n/*"), .writes = TC_LIST("*", "context:*"),
        .origins = TC_LIST("https://api.example.com", "https://*.example.org/v2", "http://*:81"), .read_only = true,
        .annotations = TC_JSON({"title": "Probe"})) {
    return body();
}

static const char *run(tc_json *(*function)(void)) {
    body = function;
    return tc_test_call("the-probe", "{}");
}

static bool refused(tc_error_kind kind) {
    const tc_error *error = tc_catch();
    return error && error->kind == kind;
}

static const char *repeat(size_t count) {
    return memset(tc_alloc(count + 1), 'x', count);
}

static tc_json *tells_null_from_unset(void) {
    assert(!tc_state_get(TC_SESSION, "a", NULL));
    tc_state_set(TC_SESSION, "a", tc_null());
    assert(tc_type_of(tc_state_get(TC_SESSION, "a", tc_int(1))) == TC_NULL);
    assert(tc_state_delete(TC_SESSION, "a"));
    return tc_state_get(TC_SESSION, "a", tc_string("unset"));
}

static tc_json *refuses_as_the_host_does(void) {
    tc_json *one = tc_int(1);
    assert(!tc_state_get(TC_USER, "name", NULL) && !tc_state_get(TC_CONFIG, "a", NULL) && !tc_catch());
    assert(tc_state_set(TC_CALL, "a", one) && tc_state_set(TC_SESSION, repeat(256), one));
    assert(tc_state_set(TC_SESSION, "a", tc_string(repeat((1 << 20) - 2))));

    assert(!tc_state_get(TC_USER, "names", NULL) && refused(TC_DENIED));
    assert(!tc_state_set(TC_USER, "name", one) && refused(TC_DENIED));
    assert(!tc_state_delete(TC_CONTEXT, "a") && refused(TC_DENIED));
    for (const char *const *key = TC_LIST("", repeat(257), "a\n", "a\xc2\x85", "a*", "\xff"); *key; key++) {
        assert(!tc_state_get(TC_SESSION, *key, NULL) && refused(TC_INVALID));
        assert(!tc_state_set(TC_SESSION, *key, one) && refused(TC_INVALID));
    }
    assert(!tc_state_get(TC_SESSION, NULL, NULL) && refused(TC_INVALID));
    assert(!tc_state_get((tc_scope)8, "a", NULL) && refused(TC_INVALID));
    assert(!tc_state_set(TC_SESSION, "a", NULL) && refused(TC_INVALID));
    assert(!tc_state_set(TC_SESSION, "a", tc_string(repeat((1 << 20) - 1))) && refused(TC_LIMIT));
    return NULL;
}

static tc_json *lists_app_keys(void) {
    return tc_state_keys(TC_APP, "n");
}

static tc_json *add(tc_json *value, tc_json *amount) {
    return tc_int(tc_as_int(value, 0) + tc_as_int(amount, 0));
}

static tc_json *adds_two(void) {
    return tc_state_edit(TC_SESSION, "n", tc_int(10), add, tc_int(2));
}

static tc_json *edits_what_it_may_only_read(void) {
    return tc_state_edit(TC_USER, "name", tc_int(0), add, tc_int(1));
}

static tc_json *adds_then_fails(void) {
    adds_two();
    tc_fail("first \xff%d", 1);
    return tc_fail("second");
}

static int requests;

static tc_response echo(tc_request request) {
    static const char *const headers[] = {"X-Reply", "yes", NULL};
    requests++;
    return (tc_response){.status = 201, .headers = headers, .body = tc_format("%s %s", request.method, request.body)};
}

static tc_json *sends_only_to_declared_origins(void) {
    assert(tc_send((tc_request){.url = "https://api.example.com"}).status == 0);
    assert(strstr(tc_catch()->message, "call tc_test_http"));
    tc_test_http(echo);
    const char *const *url = TC_LIST("https://API.example.com:443/a", "https://a.example.org/v2/b", "http://a.test:81");
    for (; *url; url++) {
        tc_response response = tc_send((tc_request){.url = *url, .body = "é"});
        TC_EXPECT(response.body, "GET é");
        TC_EXPECT(tc_header(response.headers, "x-reply", NULL), "yes");
        assert(response.status == 201 && response.body_length == 6);
    }
    url = TC_LIST("http://api.example.com", "https://api.example.com:8443", "https://api.example.com.test",
                  "https://example.org/v2/", "https://a.example.org/v1/", "https://a.example.org/v2x",
                  "api.example.com");
    for (; *url; url++) {
        TC_EXPECT(tc_send((tc_request){.url = *url}).body, "");
        assert(strstr(tc_catch()->message, "add it to .origins"));
    }
    tc_send((tc_request){.url = "https://api.example.com", .headers = TC_LIST("Accept")});
    assert(strstr(tc_catch()->message, "`Accept` has no value"));
    return tc_int(requests);
}

static tc_json *sends_after_a_refusal(void) {
    tc_state_get(TC_APP, "secret", NULL);
    return tc_int(tc_send((tc_request){.url = "https://api.example.com"}).status);
}

static const char *complaint(tc_tool tool) {
    tc_tool original = tci_tools->tool;
    tci_tools->tool = tool;
    tci_describe(tci_tools);
    tci_tools->tool = original;
    return tc_catch()->message;
}

static void checks_declarations(void) {
    TC_EXPECT(tci_describe(tci_tools).annotations, TC_JSON({"title":"Probe","readOnlyHint":true}));
    TC_EXPECT(complaint((tc_tool){.name = "a b"}), "tool `a b`: a name is 1 to 64 of a-z A-Z 0-9 _ -");
    TC_EXPECT(complaint((tc_tool){.name = "a", .input = "{x"}), "tool `a`: bad .input: invalid JSON at byte 1");
    TC_EXPECT(complaint((tc_tool){.name = "a", .output = "1"}), "tool `a`: bad .output: it must be a JSON object");
    assert(strstr(complaint((tc_tool){.name = "a", .writes = TC_LIST("sesion:a")}), "unknown scope `sesion`"));
    tci_describe(&(tc_entry_){.tool.name = "the-probe"});
    assert(strstr(tc_catch()->message, "another tool has this name"));
}

static void declares_parameters_in_their_order(void) {
    const char *schema = TC_JSON({"properties": {"url": {}, "body": {"properties": {"text": {}, "format": {}}}}});
    tci_tools->tool.input = schema;
    TC_EXPECT(tci_describe(tci_tools).input, schema);
    tci_tools->tool.input = NULL;
}

int main(void) {
    TC_EXPECT(run(tells_null_from_unset), "\"unset\"");
    TC_EXPECT(run(refuses_as_the_host_does), "null");
    TC_EXPECT(tc_test_get("call:a"), NULL);

    tc_test_reset();
    TC_EXPECT(tc_test_get("a"), NULL);
    for (const char *const *key = TC_LIST("app:n/é", "app:n/b", "app:n/B", "app:n/b", "app:no", "n/a"); *key; key++)
        tc_test_set(*key, "1");
    TC_EXPECT(run(lists_app_keys), TC_JSON(["n/B","n/b","n/é"]));

    TC_EXPECT(run(adds_two), "12");
    TC_EXPECT(run(adds_two), "14");
    TC_EXPECT(run(adds_then_fails), "error: first ?1");
    TC_EXPECT(tc_test_get("session:n"), "14");
    TC_EXPECT(run(edits_what_it_may_only_read), "error: the tool did not declare `user:name`: add it to .writes");

    TC_EXPECT(run(sends_only_to_declared_origins), "3");
    TC_EXPECT(run(sends_after_a_refusal), "error: the tool did not declare `app:secret`: add it to .reads");
    assert(requests == 3);

    TC_EXPECT(tc_test_call("other", "{}"), "error: no tool is named `other`");
    TC_EXPECT(tc_test_call("the-probe", "{"), "error: invalid JSON at byte 1");
    assert(!tc_state_keys(TC_SESSION, "") && strstr(tc_catch()->message, "tc_test_call"));
    checks_declarations();
    declares_parameters_in_their_order();
}
