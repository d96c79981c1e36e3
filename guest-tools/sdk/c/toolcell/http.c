// HTTP.
#include "internal.h"

#include <string.h>
#include <strings.h>

tc_response tc_send(tc_request request) {
    if (!request.method)
        request.method = "GET";
    if (!request.body)
        request = (tc_request){request.method, request.url, request.headers, "", 0};
    if (!request.body_length)
        request.body_length = strlen(request.body);

    size_t count = tci_count(request.headers);
    bool is_text = tci_is_utf8(request.method) && tci_is_utf8(request.url);
    for (size_t i = 0; i < count; i++)
        is_text = is_text && tci_is_utf8(request.headers[i]);
    if (!is_text)
        tc_fail("a request needs a URL, and its method, URL and headers must be UTF-8");
    if (count % 2)
        tc_fail("the header `%s` has no value: list names and values in turn", request.headers[count - 1]);

    tc_response response = {0};
    if (!tci_failure)
        response = tci_host_send(request);
    return tci_failure ? (tc_response){.body = ""} : response;
}

const char *tc_header(const char *const *headers, const char *name, const char *fallback) {
    for (; name && headers && headers[0] && headers[1]; headers += 2)
        if (strcasecmp(headers[0], name) == 0)
            return headers[1];
    return fallback;
}
