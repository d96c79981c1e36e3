package toolcell

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Harness runs the registered tools natively, on state in memory. Values are JSON text.
//
// Like the host, it refuses what a tool did not declare, and keeps no write of a call that fails.
// It does not check arguments or results against their schemas: toolcell test does.
type Harness struct {
	// HTTP answers the requests that a tool's origins allow. While it is nil, they fail.
	HTTP func(Request) (Response, error)

	test   tester
	tools  []listing
	values map[pattern]string
}

// tester is the part of testing.TB that a harness needs. Importing testing would slow every call.
type tester interface {
	Helper()
	Fatal(args ...any)
}

// NewHarness gives a harness with no state. It fails the test if a tool is badly declared.
func NewHarness(t tester) *Harness {
	t.Helper()
	tools, err := listTools()
	if err != nil {
		t.Fatal(err)
	}
	return &Harness{test: t, tools: tools, values: map[pattern]string{}}
}

// Set presets a key of any scope, such as "session:cart" or "config:currency".
func (h *Harness) Set(key, value string) {
	h.test.Helper()
	if !json.Valid([]byte(value)) {
		h.test.Fatal(fmt.Sprintf("the value for `%s` is not JSON: %s", key, value))
	}
	h.values[h.parseKey(key)] = value
}

// Get gives the value of a key such as "session:cart", or "" if it is unset.
func (h *Harness) Get(key string) string {
	h.test.Helper()
	return h.values[h.parseKey(key)]
}

func (h *Harness) parseKey(text string) pattern {
	h.test.Helper()
	key, err := parsePattern(text)
	if err != nil {
		h.test.Fatal(err)
	}
	return key
}

// calling lets parallel tests take turns at being the host.
var calling sync.Mutex

// Call runs a tool, and gives its result or its error.
func (h *Harness) Call(tool, args string) (string, error) {
	call := &transaction{values: maps.Clone(h.values), http: h.HTTP}
	if i := slices.IndexFunc(h.tools, func(entry listing) bool { return entry.name == tool }); i >= 0 {
		call.tool = h.tools[i]
	}
	calling.Lock()
	defer calling.Unlock()
	defer func(outer imports) { host = outer }(host)
	host = call

	result, err := callTool(tool, args)
	if err == nil {
		maps.DeleteFunc(call.values, func(key pattern, _ string) bool { return key.scope == Call })
		h.values = call.values
	}
	return result, err
}

// transaction stands in for the host during one call.
type transaction struct {
	tool listing
	http func(Request) (Response, error)

	lock   sync.Mutex
	values map[pattern]string
}

func (t *transaction) getState(scope Scope, key string) (string, error) {
	t.lock.Lock()
	defer t.lock.Unlock()
	wanted := pattern{scope, key}
	if strings.HasSuffix(key, "*") {
		keys := []string{}
		for stored := range t.values {
			if wanted.covers(stored) && t.mayRead(stored) {
				keys = append(keys, stored.key)
			}
		}
		slices.Sort(keys)
		return encode(keys)
	}
	if err := checkAccess(wanted, t.mayRead(wanted), "Reads"); err != nil {
		return "", err
	}
	return t.values[wanted], nil
}

func (t *transaction) setState(scope Scope, key, value string) error {
	t.lock.Lock()
	defer t.lock.Unlock()
	wanted := pattern{scope, key}
	if scope >= Context {
		return refuse(Denied, "cannot write `%s:%s`: the scope is read-only", scope, key)
	}
	if err := checkAccess(wanted, scope == Call || anyCovers(t.tool.writes, wanted), "Writes"); err != nil {
		return err
	}
	switch {
	case len(value) > 1<<20:
		return refuse(Limit, "the value for `%s:%s` has %d bytes, and the limit is 1 MiB", scope, key, len(value))
	case value == "":
		delete(t.values, wanted)
	default:
		t.values[wanted] = value
	}
	return nil
}

// setRawState is the same as setState, since a harness has no reducers.
func (t *transaction) setRawState(scope Scope, key, value string) error {
	return t.setState(scope, key, value)
}

func (t *transaction) mayRead(key pattern) bool {
	return key.scope == Call || key.scope == Config || anyCovers(t.tool.reads, key) || anyCovers(t.tool.writes, key)
}

func checkAccess(key pattern, declared bool, list string) error {
	if key.key == "" || len(key.key) > 256 || strings.ContainsFunc(key.key, unicode.IsControl) {
		return refuse(Invalid, "%q is not a key: use 1 to 256 bytes with no control character", key.key)
	}
	if !declared {
		return refuse(Denied, "the tool did not declare `%s:%s`: add it to Tool.%s", key.scope, key.key, list)
	}
	return nil
}

func (p pattern) covers(key pattern) bool {
	prefix, wild := strings.CutSuffix(p.key, "*")
	return p == key || wild && p.scope == key.scope && strings.HasPrefix(key.key, prefix)
}

func anyCovers(patterns []pattern, key pattern) bool {
	return slices.ContainsFunc(patterns, func(p pattern) bool { return p.covers(key) })
}

func (t *transaction) send(request Request) (Response, error) {
	if !slices.ContainsFunc(t.tool.origins, func(origin string) bool { return allows(origin, request.URL) }) {
		return Response{}, fmt.Errorf("the tool did not declare the origin of `%s`: add it to Tool.Origins", request.URL)
	}
	if t.http == nil {
		return Response{}, fmt.Errorf("nothing answers %s %s: set Harness.HTTP", request.Method, request.URL)
	}
	return t.http(request)
}

// allows reports whether a URL is within a declared origin, which may have `*.` for subdomains and a path.
func allows(origin, url string) bool {
	wantScheme, wantHost, wantPath := splitURL(origin)
	scheme, host, path := splitURL(url)
	domain, wild := strings.CutPrefix(wantHost, "*")
	sameHost := host == wantHost || wild && strings.HasSuffix(host, domain)
	return origin == "*" || scheme == wantScheme && sameHost && isUnder(path, wantPath)
}

// isUnder compares whole segments, so v2 and v2/x are under v2, but v2x is not.
func isUnder(path, base string) bool {
	return base == "" || path == base || strings.HasPrefix(path, strings.TrimSuffix(base, "/")+"/")
}

// splitURL does without net/url, whose start-up every call would pay for.
func splitURL(url string) (scheme, host, path string) {
	if end := strings.IndexAny(url, "?#"); end >= 0 {
		url = url[:end]
	}
	scheme, rest, _ := strings.Cut(url, "://")
	host, path, _ = strings.Cut(rest, "/")
	scheme = strings.ToLower(scheme)
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[scheme]
	return scheme, strings.TrimSuffix(strings.ToLower(host), defaultPort), path
}
