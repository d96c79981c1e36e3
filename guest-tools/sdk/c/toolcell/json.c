// Making, reading and changing JSON values.
#include "internal.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

tc_json *tci_value(tc_type type, const char *text, size_t length) {
    tc_json *value = tc_alloc(sizeof *value);
    *value = (tc_json){.type = type, .text = text, .length = length};
    return value;
}

static tc_json *scalar(tc_type type, const char *text) {
    return tci_value(type, text, strlen(text));
}

tc_json *tc_null(void) {
    return scalar(TC_NULL, "null");
}

tc_json *tc_bool(bool value) {
    return scalar(TC_BOOL, value ? "true" : "false");
}

tc_json *tc_int(int64_t value) {
    return scalar(TC_NUMBER, tc_format("%" PRId64, value));
}

tc_json *tc_double(double value) {
    if (!isfinite(value))
        return tc_fail("JSON has no number %g", value);
    // 17 digits always read back as the same double, but fewer often do.
    for (int digits = 15;; digits++) {
        const char *text = tc_format("%.*g", digits, value);
        if (digits == 17 || strtod(text, NULL) == value)
            return scalar(TC_NUMBER, text);
    }
}

tc_json *tc_string(const char *text) {
    return tc_string_n(text, text ? strlen(text) : 0);
}

tc_json *tc_string_n(const char *text, size_t length) {
    if (!text)
        return tc_fail("cannot make a string from NULL");
    size_t valid = tci_utf8_prefix(text, length);
    if (valid < length)
        return tc_fail("a string must be UTF-8, and this one is not at byte %zu", valid);
    return tci_value(TC_STRING, tci_copy(text, length), length);
}

tc_json *tc_array(void) {
    return tci_value(TC_ARRAY, NULL, 0);
}

tc_json *tc_object(void) {
    return tci_value(TC_OBJECT, NULL, 0);
}

tc_type tc_type_of(const tc_json *value) {
    return value ? value->type : TC_MISSING;
}

static bool expect(const tc_json *value, tc_type type) {
    static const char *const names[] = {"no value", "null",     "a boolean", "a number",
                                        "a string", "an array", "an object"};
    if (tc_type_of(value) != type)
        tc_fail("expected %s, but found %s", names[type], names[tc_type_of(value)]);
    return tc_type_of(value) == type;
}

static bool expect_if_present(const tc_json *value, tc_type type) {
    return value && value->type != TC_NULL && expect(value, type);
}

bool tc_as_bool(const tc_json *value, bool fallback) {
    return expect_if_present(value, TC_BOOL) ? value->text[0] == 't' : fallback;
}

int64_t tc_as_int(const tc_json *value, int64_t fallback) {
    if (!expect_if_present(value, TC_NUMBER))
        return fallback;
    char *rest;
    errno = 0;
    int64_t whole = strtoll(value->text, &rest, 10);
    if (!errno && !*rest)
        return whole;
    // JSON Schema counts 2.0 and 1e3 as integers. Below 2^53 a double holds them exactly.
    double real = strtod(value->text, NULL);
    if (fabs(real) < 0x1p53 && real == (double)(int64_t)real)
        return (int64_t)real;
    tc_fail("expected a 64-bit integer, but found %s", value->text);
    return fallback;
}

double tc_as_double(const tc_json *value, double fallback) {
    if (!expect_if_present(value, TC_NUMBER))
        return fallback;
    double real = strtod(value->text, NULL);
    if (isfinite(real))
        return real;
    tc_fail("%s is too large for a double", value->text);
    return fallback;
}

const char *tc_as_string(const tc_json *value, const char *fallback) {
    if (!expect_if_present(value, TC_STRING))
        return fallback;
    if (strlen(value->text) == value->length)
        return value->text;
    tc_fail("expected a string with no NUL character");
    return fallback;
}

const char *tc_as_bytes(const tc_json *value, const char *fallback) {
    return expect_if_present(value, TC_STRING) ? value->text : fallback;
}

size_t tc_length(const tc_json *value) {
    return tc_type_of(value) >= TC_STRING ? value->length : 0;
}

static bool has_key(tci_member member, const char *key) {
    return key && strcmp(member.key->text, key) == 0 && member.key->length == strlen(key);
}

// Searches from the end, so that the last of a repeated key counts, as it does in the host.
static tci_member *find(const tc_json *object, const char *key) {
    for (size_t i = object->length; i-- > 0;)
        if (has_key(object->members[i], key))
            return &object->members[i];
    return NULL;
}

tc_json *tc_get(const tc_json *object, const char *key) {
    tci_member *member = tc_type_of(object) == TC_OBJECT ? find(object, key) : NULL;
    return member ? member->value : NULL;
}

tc_json *tc_at(const tc_json *container, size_t index) {
    return tc_type_of(container) >= TC_ARRAY && index < container->length ? container->members[index].value : NULL;
}

tc_json *tc_key_at(const tc_json *object, size_t index) {
    return tc_type_of(object) == TC_OBJECT && index < object->length ? object->members[index].key : NULL;
}

void tci_append(tc_json *container, tc_json *key, tc_json *value) {
    if (container->length == container->capacity) {
        container->capacity = container->capacity ? 2 * container->capacity : 4;
        tci_member *grown = tc_alloc(container->capacity * sizeof *grown);
        if (container->length)
            memcpy(grown, container->members, container->length * sizeof *grown);
        container->members = grown;
    }
    container->members[container->length++] = (tci_member){key, value};
}

tc_json *tc_put(tc_json *object, const char *key, tc_json *value) {
    tc_json *name = tc_string(key);
    if (!name || !expect(object, TC_OBJECT))
        return NULL;
    if (!value)
        return tc_fail("there is no value to put at `%s`: use tc_null() for null", key);
    tci_member *member = find(object, key);
    if (member)
        member->value = value;
    else
        tci_append(object, name, value);
    return object;
}

tc_json *tc_remove(tc_json *object, const char *key) {
    if (!expect(object, TC_OBJECT))
        return NULL;
    size_t kept = 0;
    for (size_t i = 0; i < object->length; i++)
        if (!has_key(object->members[i], key))
            object->members[kept++] = object->members[i];
    object->length = kept;
    return object;
}

tc_json *tc_push(tc_json *array, tc_json *value) {
    if (!expect(array, TC_ARRAY))
        return NULL;
    if (!value)
        return tc_fail("there is no value to push: use tc_null() for null");
    tci_append(array, NULL, value);
    return array;
}
