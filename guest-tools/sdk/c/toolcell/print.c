// Writes JSON text, in two passes: one to measure it and one to fill it in.
#include "internal.h"

#include <string.h>

typedef struct writer {
    char *text; // NULL while measuring
    size_t length;
} writer;

static void write_bytes(writer *out, const char *bytes, size_t length) {
    if (out->text)
        memcpy(out->text + out->length, bytes, length);
    out->length += length;
}

static void write_escape(writer *out, unsigned char byte) {
    static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt", hex[] = "0123456789abcdef";
    const char *meaning = memchr(meanings, byte, sizeof meanings - 1);
    if (meaning)
        write_bytes(out, (char[]){'\\', letters[meaning - meanings]}, 2);
    else
        write_bytes(out, (char[]){'\\', 'u', '0', '0', hex[byte >> 4], hex[byte & 15]}, 6);
}

static void write_string(writer *out, const tc_json *string) {
    write_bytes(out, "\"", 1);
    size_t written = 0;
    for (size_t i = 0; i < string->length; i++) {
        unsigned char byte = (unsigned char)string->text[i];
        if (byte < 0x20 || byte == '"' || byte == '\\') {
            write_bytes(out, string->text + written, i - written);
            write_escape(out, byte);
            written = i + 1;
        }
    }
    write_bytes(out, string->text + written, string->length - written);
    write_bytes(out, "\"", 1);
}

static bool write_value(writer *out, const tc_json *value, int depth);

static bool write_members(writer *out, const tc_json *container, const char *brackets, int depth) {
    if (depth > TCI_MAX_DEPTH)
        return false;
    write_bytes(out, &brackets[0], 1);
    for (size_t i = 0; i < container->length; i++) {
        if (i > 0)
            write_bytes(out, ",", 1);
        if (container->type == TC_OBJECT) {
            write_string(out, container->members[i].key);
            write_bytes(out, ":", 1);
        }
        if (!write_value(out, container->members[i].value, depth))
            return false;
    }
    write_bytes(out, &brackets[1], 1);
    return true;
}

static bool write_value(writer *out, const tc_json *value, int depth) {
    if (value->type == TC_ARRAY || value->type == TC_OBJECT)
        return write_members(out, value, value->type == TC_ARRAY ? "[]" : "{}", depth + 1);
    if (value->type == TC_STRING)
        write_string(out, value);
    else
        write_bytes(out, value->text, value->length);
    return true;
}

const char *tc_print(const tc_json *value) {
    writer out = {NULL, 0};
    if (!value) {
        tc_fail("there is no value to write as JSON: use tc_null() for null");
    } else if (!write_value(&out, value, 0)) {
        tc_fail("a value contains itself, or nests more than %d deep", TCI_MAX_DEPTH);
    } else {
        out = (writer){tc_alloc(out.length + 1), 0};
        write_value(&out, value, 0);
    }
    return out.text;
}
