#include "toolcell/harness.h"

static void fills_and_empties_the_cart(void) {
    tc_test_reset();
    TC_EXPECT(tc_test_call("view_cart", "{}"), "{}");
    TC_EXPECT(tc_test_call("add_item", TC_JSON({"item": "fig"})), TC_JSON({"fig":1}));
    TC_EXPECT(tc_test_call("add_item", TC_JSON({"item": "pear", "quantity": 3})), TC_JSON({"fig":1,"pear":3}));
    TC_EXPECT(tc_test_call("remove_item", TC_JSON({"item": "pear", "quantity": 1})), TC_JSON({"fig":1,"pear":2}));
    TC_EXPECT(tc_test_call("remove_item", TC_JSON({"item": "pear"})), TC_JSON({"fig":1}));
    TC_EXPECT(tc_test_call("remove_item", TC_JSON({"item": "pear"})), "error: pear is not in the cart");
    TC_EXPECT(tc_test_call("clear_cart", "{}"), "{}");
    TC_EXPECT(tc_test_get("session:cart"), NULL);
}

static void refuses_a_count_that_overflows(void) {
    tc_test_reset();
    tc_test_set("session:cart", TC_JSON({"fig": 9223372036854775807}));
    TC_EXPECT(tc_test_call("add_item", TC_JSON({"item": "fig"})), "error: the cart cannot hold that many of fig");
}

int main(void) {
    fills_and_empties_the_cart();
    refuses_a_count_that_overflows();
}
