// Checks on C strings.
#include "internal.h"

#include <string.h>

// The size of the character at the start of some bytes, or 0 if it is not UTF-8.
static size_t character_size(const unsigned char *bytes, size_t length) {
    if (bytes[0] < 0x80)
        return 1;
    size_t size = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4 || size > length)
        return 0;
    uint32_t code = bytes[0] & (0x7Fu >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3Fu);
    }
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < smallest[size] || code > 0x10FFFF || surrogate ? 0 : size;
}

size_t tci_utf8_prefix(const char *text, size_t length) {
    size_t valid = 0, size;
    while (valid < length && (size = character_size((const unsigned char *)text + valid, length - valid)))
        valid += size;
    return valid;
}

bool tci_is_utf8(const char *text) {
    return text && !text[tci_utf8_prefix(text, strlen(text))];
}

size_t tci_count(const char *const *list) {
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}
