// JSON values. toolcell.h includes this file, and gives the rules for memory and failure.
//
// NULL stands for no value, which is not the same as JSON's null. Strings are UTF-8 and may hold NUL, numbers keep
// their digits, and objects keep their order. Values are shared, not copied, when put into an array or object.
#ifndef TOOLCELL_JSON_H
#define TOOLCELL_JSON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tc_json tc_json;

typedef enum tc_type { TC_MISSING, TC_NULL, TC_BOOL, TC_NUMBER, TC_STRING, TC_ARRAY, TC_OBJECT } tc_type;

// Text

// JSON written in place, as a string literal: TC_JSON({"type": "object"}).
#define TC_JSON(...) #__VA_ARGS__

// Both fail on nesting deeper than 100. Printing is compact.
tc_json *tc_parse(const char *text);
const char *tc_print(const tc_json *value);

// Making values

tc_json *tc_null(void);
tc_json *tc_bool(bool value);
tc_json *tc_int(int64_t value);
tc_json *tc_double(double value);                      // fails unless finite
tc_json *tc_string(const char *text);                  // copies; fails unless UTF-8
tc_json *tc_string_n(const char *text, size_t length); // likewise, and may hold NUL
tc_json *tc_array(void);
tc_json *tc_object(void);

// Reading values. Each tc_as_ gives `fallback` for no value or null, and fails on any other mismatch.

tc_type tc_type_of(const tc_json *value);
bool tc_as_bool(const tc_json *value, bool fallback);
int64_t tc_as_int(const tc_json *value, int64_t fallback);            // fails on a fraction, or out of range
double tc_as_double(const tc_json *value, double fallback);           // fails out of range
const char *tc_as_string(const tc_json *value, const char *fallback); // fails if it holds NUL
const char *tc_as_bytes(const tc_json *value, const char *fallback);  // may hold NUL: see tc_length

// The items of an array, members of an object or bytes of a string. Otherwise 0.
size_t tc_length(const tc_json *value);

// Arrays and objects. What is not there is NULL. Finding a key takes linear time.

tc_json *tc_get(const tc_json *object, const char *key);
tc_json *tc_at(const tc_json *array_or_object, size_t index);
tc_json *tc_key_at(const tc_json *object, size_t index);

// These change their first argument, and return it.
tc_json *tc_put(tc_json *object, const char *key, tc_json *value);
tc_json *tc_remove(tc_json *object, const char *key);
tc_json *tc_push(tc_json *array, tc_json *value);

#endif
