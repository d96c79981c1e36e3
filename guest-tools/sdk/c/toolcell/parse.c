// Reads JSON text, by RFC 8259. A lone surrogate is refused.
//
// Each function moves the cursor past what it reads. On bad text it gives NULL or false, with the cursor at the fault.
#include "internal.h"

#include <string.h>

typedef const char **cursor;

static bool take(cursor at, const char *expected) {
    size_t length = strlen(expected);
    bool found = strncmp(*at, expected, length) == 0;
    *at += found ? length : 0;
    return found;
}

static bool take_one_of(cursor at, const char *set) {
    bool found = **at && strchr(set, **at);
    *at += found;
    return found;
}

static bool take_digits(cursor at) {
    const char *start = *at;
    while (**at >= '0' && **at <= '9')
        ++*at;
    return *at > start;
}

static void skip_space(cursor at) {
    while (**at == ' ' || **at == '\t' || **at == '\n' || **at == '\r')
        ++*at;
}

static tc_json *read_number(cursor at) {
    const char *start = *at;
    take(at, "-");
    if (!take(at, "0") && !take_digits(at))
        return NULL;
    if (take(at, ".") && !take_digits(at))
        return NULL;
    if (take_one_of(at, "eE")) {
        take_one_of(at, "+-");
        if (!take_digits(at))
            return NULL;
    }
    size_t length = (size_t)(*at - start);
    return tci_value(TC_NUMBER, tci_copy(start, length), length);
}

// Reads \uXXXX.
static bool read_unit(cursor at, uint32_t *unit) {
    if (!take(at, "\\u"))
        return false;
    *unit = 0;
    for (int i = 0; i < 4; i++) {
        char digit = **at;
        if (!take_one_of(at, "0123456789abcdefABCDEF"))
            return false;
        *unit = *unit << 4 | (uint32_t)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    return true;
}

static bool read_escape(cursor at, uint32_t *code) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, (*at)[1], sizeof letters - 1);
    if (letter) {
        *code = (uint32_t)meanings[letter - letters];
        *at += 2;
        return true;
    }
    if (!read_unit(at, code))
        return false;
    if (*code < 0xD800 || *code > 0xDFFF)
        return true;
    uint32_t low;
    if (*code > 0xDBFF || !read_unit(at, &low) || low < 0xDC00 || low > 0xDFFF)
        return false;
    *code = 0x10000 + ((*code - 0xD800) << 10) + (low - 0xDC00);
    return true;
}

static size_t write_utf8(char *out, uint32_t code) {
    static const unsigned char lead[] = {[1] = 0, [2] = 0xC0, [3] = 0xE0, [4] = 0xF0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(lead[size] | code);
    return size;
}

static tc_json *read_string(cursor at) {
    if (!take(at, "\""))
        return NULL;
    // An escape is never shorter than what it stands for, so the text's length is room enough.
    const char *end = *at;
    while (*end && *end != '"')
        end += end[0] == '\\' && end[1] ? 2 : 1;
    char *bytes = tc_alloc((size_t)(end - *at) + 1);
    size_t length = 0;
    while (*at < end) {
        uint32_t code;
        if ((unsigned char)**at < 0x20)
            return NULL;
        if (**at != '\\')
            bytes[length++] = *(*at)++;
        else if (read_escape(at, &code))
            length += write_utf8(bytes + length, code);
        else
            return NULL;
    }
    return take(at, "\"") ? tci_value(TC_STRING, bytes, length) : NULL;
}

static tc_json *read_value(cursor at, int depth);

static tc_json *read_members(cursor at, tc_json *container, const char *close, int depth) {
    if (depth > TCI_MAX_DEPTH)
        return tc_fail("JSON may nest at most %d deep", TCI_MAX_DEPTH);
    skip_space(at);
    if (take(at, close))
        return container;
    do {
        tc_json *key = NULL;
        if (container->type == TC_OBJECT) {
            skip_space(at);
            if (!(key = read_string(at)))
                return NULL;
            skip_space(at);
            if (!take(at, ":"))
                return NULL;
        }
        tc_json *value = read_value(at, depth);
        if (!value)
            return NULL;
        tci_append(container, key, value);
        skip_space(at);
    } while (take(at, ","));
    return take(at, close) ? container : NULL;
}

static tc_json *read_value(cursor at, int depth) {
    skip_space(at);
    if (**at == '"')
        return read_string(at);
    if (take(at, "{"))
        return read_members(at, tc_object(), "}", depth + 1);
    if (take(at, "["))
        return read_members(at, tc_array(), "]", depth + 1);
    if (take(at, "null"))
        return tc_null();
    if (take(at, "true"))
        return tc_bool(true);
    if (take(at, "false"))
        return tc_bool(false);
    return read_number(at);
}

tc_json *tc_parse(const char *text) {
    if (!tci_is_utf8(text))
        return tc_fail("invalid JSON: the text is %s", text ? "not UTF-8" : "NULL");
    const char *at = text;
    tc_json *value = read_value(&at, 0);
    if (value)
        skip_space(&at);
    return value && !*at ? value : tc_fail("invalid JSON at byte %td", at - text);
}
