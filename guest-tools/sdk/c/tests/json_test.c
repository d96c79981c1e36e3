#include "../toolcell/harness.h"

#include <assert.h>
#include <math.h>
#include <string.h>

static const char *failure(void) {
    const tc_error *error = tc_catch();
    return error ? error->message : NULL;
}

static const char *reprint(const char *text) {
    return tc_print(tc_parse(text));
}

static void keeps_digits_order_and_text(void) {
    const char
        *text = "{\"z\":[9007199254740993,-0,0.10,1E+400],\"a\\u0000b\":\"é🍮\\u0000\\u001f\\\"\\\\\\n\",\"\":{}}";
    TC_EXPECT(reprint(text), text);
    TC_EXPECT(reprint(" [ true ,\tfalse\r\n, null, [ ], { \"a\" : 1 } ] "), "[true,false,null,[],{\"a\":1}]");
    TC_EXPECT(reprint("\"\\u0041\\u00e9\\u65E5\\ud83c\\udf6e\\/\\b\\f\\r\\t\""), "\"Aé日🍮/\\b\\f\\r\\t\"");
}

static void refuses_what_is_not_json(void) {
    const char *const *syntax = TC_LIST("", "nul", "1 2", "[1,]", "[1", "{\"a\"}", "{\"a\":1,}", "{a:1}", "[}");
    const char *const *numbers = TC_LIST("01", "-", "+1", "1.", ".5", "1e", "1e+", "NaN");
    const char *const *strings = TC_LIST("\"a", "\"\\", "\"\\x\"", "\"\\u12\"", "\"\\u12", "\"\n\"");
    const char *const *surrogates = TC_LIST("\"\\ud800\"", "\"\\udc00\"", "\"\\ud800\\u0041\"");
    const char *const *bytes = TC_LIST("\"\xff\"", "\"\xc0\x80\"", "\"\xed\xa0\x80\"", "\"\xf4\x90\x80\x80\"",
                                       "\"\xe6");
    const char *const *groups[] = {syntax, numbers, strings, surrogates, bytes};
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        for (const char *const *text = groups[i]; *text; text++) {
            TC_EXPECT(reprint(*text), NULL);
            assert(strstr(failure(), "invalid JSON"));
        }
    }
    tc_parse("[1, x]");
    TC_EXPECT(failure(), "invalid JSON at byte 4");
}

static const char *nested(size_t depth) {
    char *text = tc_alloc(2 * depth + 1);
    memset(text, '[', depth);
    memset(text + depth, ']', depth);
    return text;
}

static void limits_nesting(void) {
    TC_EXPECT(reprint(nested(100)), nested(100));
    TC_EXPECT(reprint(nested(101)), NULL);
    TC_EXPECT(failure(), "JSON may nest at most 100 deep");
    tc_json *loop = tc_array();
    TC_EXPECT(tc_print(tc_push(loop, loop)), NULL);
    TC_EXPECT(failure(), "a value contains itself, or nests more than 100 deep");
}

static void converts_numbers(void) {
    assert(tc_as_int(tc_int(INT64_MIN), 0) == INT64_MIN);
    assert(tc_as_int(tc_parse("9007199254740993"), 0) == 9007199254740993);
    assert(tc_as_int(tc_parse("2.0e1"), 0) == 20);
    assert(tc_as_double(tc_parse("-2.5"), 0) == -2.5);
    TC_EXPECT(tc_print(tc_double(0.1)), "0.1");
    TC_EXPECT(tc_print(tc_double(0.1 + 0.2)), "0.30000000000000004");
    TC_EXPECT(failure(), NULL);
    assert(tc_as_int(tc_parse("9223372036854775808"), 7) == 7 && failure());
    assert(tc_as_int(tc_parse("1.5"), 7) == 7 && failure());
    assert(tc_as_double(tc_parse("1e400"), 7) == 7 && failure());
    assert(!tc_double(NAN) && failure());
}

static void falls_back_quietly_only_on_null_or_no_value(void) {
    assert(tc_as_int(NULL, 7) == 7 && tc_as_bool(tc_null(), true) && !tc_as_bool(tc_bool(false), true));
    TC_EXPECT(failure(), NULL);
    TC_EXPECT(tc_as_string(tc_int(1), "none"), "none");
    TC_EXPECT(failure(), "expected a string, but found a number");
}

static void never_cuts_a_string_at_nul(void) {
    tc_json *text = tc_string_n("a\0b", 3);
    assert(tc_length(text) == 3 && memcmp(tc_as_bytes(text, ""), "a\0b", 4) == 0);
    assert(!tc_as_string(text, NULL) && failure());
    assert(!tc_get(tc_parse("{\"a\\u0000b\": 1}"), "a"));
    assert(!tc_string("\xff") && failure());
}

static void changes_arrays_and_objects(void) {
    tc_json *object = tc_parse(TC_JSON({"a": 1, "b": 2, "a": 3})), *array = tc_array();
    assert(tc_as_int(tc_get(object, "a"), 0) == 3);
    for (int i = 0; i < 9; i++)
        tc_push(array, tc_int(i));
    tc_put(tc_put(tc_remove(object, "a"), "c", array), "b", tc_null());
    TC_EXPECT(tc_print(object), TC_JSON({"b":null,"c":[0,1,2,3,4,5,6,7,8]}));
    TC_EXPECT(tc_as_string(tc_key_at(object, 1), NULL), "c");
    assert(tc_at(object, 1) == array && !tc_at(array, 9) && !tc_key_at(array, 0) && !tc_get(array, "a"));
    assert(!tc_put(array, "a", object) && failure());
    assert(!tc_put(object, "a", NULL) && failure());
    assert(!tc_push(NULL, array) && failure());
}

int main(void) {
    keeps_digits_order_and_text();
    refuses_what_is_not_json();
    limits_nesting();
    converts_numbers();
    falls_back_quietly_only_on_null_or_no_value();
    never_cuts_a_string_at_nul();
    changes_arrays_and_objects();
    TC_EXPECT(failure(), NULL);
}
