// The tools of my-plugin.
#include "toolcell/toolcell.h"

static const char count_schema[] = TC_JSON({
    "type": "object",
    "properties": {
        "by": {"type": "integer", "description": "How much to add.", "default": 1}
    }
});

TC_TOOL(count, .description = "Add to this conversation's counter, and return the total.", .input = count_schema,
        .output = TC_JSON({"type": "integer"}), .writes = TC_LIST("session:count")) {
    int64_t total = tc_as_int(tc_state_get(TC_SESSION, "count", NULL), 0);
    if (__builtin_add_overflow(total, tc_as_int(tc_get(args, "by"), 1), &total))
        return tc_fail("the counter cannot go that far");
    return tc_state_set(TC_SESSION, "count", tc_int(total));
}
