// The plugin's tools: finding, describing and calling them.
#include "internal.h"

#include <stdio.h>
#include <string.h>

tc_entry_ *tci_tools;

void tc_register_(tc_entry_ *entry) {
    static tc_entry_ **end = &tci_tools;
    if (!entry->tool.name)
        entry->tool.name = entry->identifier;
    *end = entry;
    end = &entry->next;
}

const tc_entry_ *tci_find_tool(const char *name) {
    const tc_entry_ *entry = tci_tools;
    while (entry && strcmp(entry->tool.name, name) != 0)
        entry = entry->next;
    return entry;
}

static tc_json *parse_field(const char *field, const char *text) {
    if (tci_failure)
        return NULL;
    tc_json *value = tc_parse(text);
    if (tc_type_of(value) == TC_OBJECT)
        return value;
    const char *why = value ? "it must be a JSON object" : tc_catch()->message;
    return tc_fail("bad .%s: %s", field, why);
}

// Checks a declaration and fills in its defaults. Only listing does this, so that calls do not pay for it.
tc_tool tci_describe(const tc_entry_ *entry) {
    tc_tool tool = entry->tool;
    size_t length = strspn(tool.name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    if (length == 0 || length > 64 || tool.name[length])
        tc_fail("a name is 1 to 64 of a-z A-Z 0-9 _ -");
    if (tci_find_tool(tool.name) != entry)
        tc_fail("another tool has this name: set a different .name");
    if (!tool.description)
        tool.description = "";
    if (!tool.input)
        tool.input = TC_JSON({"type": "object", "properties": {}});
    parse_field("input", tool.input);
    if (tool.output)
        parse_field("output", tool.output);
    tc_json *annotations = parse_field("annotations", tool.annotations ? tool.annotations : "{}");
    if (tool.read_only)
        tool.annotations = tc_print(tc_put(annotations, "readOnlyHint", tc_bool(true)));
    for (size_t i = 0; i < tci_count(tool.reads); i++)
        tci_parse_pattern(tool.reads[i]);
    for (size_t i = 0; i < tci_count(tool.writes); i++)
        tci_parse_pattern(tool.writes[i]);
    if (tci_failure)
        tc_fail("tool `%s`: %s", tool.name, tc_catch()->message);
    return tool;
}

// Gives the result's text, or NULL if the call failed.
const char *tci_call_tool(const char *name, const char *args) {
    const tc_entry_ *entry = tci_find_tool(name);
    tc_json *parsed = entry ? tc_parse(args) : tc_fail("no tool is named `%s`", name);
    tc_json *result = parsed ? entry->run(parsed) : NULL;
    fflush(NULL);
    return tci_failure ? NULL : tc_print(result ? result : tc_null());
}
