package toolcell

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// Header is a list of names and values, such as Header{{"Accept", "text/plain"}}.
type Header [][2]string

// Get gives the first value of a name, whatever its case, or "".
func (h Header) Get(name string) string {
	for _, pair := range h {
		if strings.EqualFold(pair[0], name) {
			return pair[1]
		}
	}
	return ""
}

// Request is an HTTP request. The default method is GET.
type Request struct {
	Method string
	URL    string
	Header Header
	Body   []byte
}

// Response is a whole HTTP response.
type Response struct {
	Status int
	Header Header
	Body   []byte
}

// Send makes a request through the host, which follows no redirect.
// It fails if the URL is not granted or no response arrives; a status such as 404 is not an error.
func Send(request Request) (Response, error) {
	if request.Method == "" {
		request.Method = "GET"
	}
	garbled := func(pair [2]string) bool { return !utf8.ValidString(pair[0]) || !utf8.ValidString(pair[1]) }
	if garbled([2]string{request.Method, request.URL}) || slices.ContainsFunc(request.Header, garbled) {
		return Response{}, errors.New("the method, URL and headers of a request must be UTF-8")
	}
	return host.send(request)
}
