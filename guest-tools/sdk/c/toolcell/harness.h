// Runs a plugin's tools natively, on state in memory. Values are JSON text, and keys are written as "session:cart".
//
// Like the host, it refuses what a tool did not declare, and keeps no write of a call that fails. It does not check
// arguments or results against their schemas: `toolcell test` does. A mistake in a test or in a tool's declaration
// ends the program with status 1.
#ifndef TOOLCELL_HARNESS_H
#define TOOLCELL_HARNESS_H

#include "toolcell.h"

// Forgets all state and the HTTP stub, and frees all memory that the SDK has returned.
void tc_test_reset(void);

// Presets a key of any scope.
void tc_test_set(const char *key, const char *value);

// A key's value, or NULL if it is unset.
const char *tc_test_get(const char *key);

// Answers the requests that a tool's origins allow. With no stub they fail. A stub may call tc_fail, and may leave
// body_length at 0 for a C string.
void tc_test_http(tc_response (*stub)(tc_request request));

// Runs a tool. Gives its result as compact JSON, or "error: " and its message.
const char *tc_test_call(const char *tool, const char *args);

// Ends the program with status 1, showing both, unless two strings are equal. Either may be NULL.
#define TC_EXPECT(actual, expected) tc_expect_(actual, expected, __FILE__, __LINE__)

void tc_expect_(const char *actual, const char *expected, const char *file, int line);

#endif
