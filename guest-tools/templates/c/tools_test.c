// Run with: cc -g *.c toolcell/*.c -o tools_test && ./tools_test
#include "toolcell/harness.h"

int main(void) {
    tc_test_set("session:count", "40");
    TC_EXPECT(tc_test_call("count", TC_JSON({"by": 2})), "42");
    TC_EXPECT(tc_test_get("session:count"), "42");
}
