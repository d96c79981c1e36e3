package toolcell

import (
	"errors"
	"strconv"
	"strings"
	"testing"
)

// within runs body as a tool on the given state, and gives the harness and the call's error.
func within(t *testing.T, tool Tool, state map[string]string, body func() error) (*Harness, error) {
	only(func(none) (any, error) { return nil, body() }, tool)
	cell := NewHarness(t)
	for key, value := range state {
		cell.Set(key, value)
	}
	_, err := cell.Call("tool", `{}`)
	return cell, err
}

func TestTellsNullFromUnset(t *testing.T) {
	var found [3]bool
	_, err := within(t, Tool{Writes: []string{"a"}}, nil, func() error {
		found[0], _ = Session.Get("a", new(any))
		setErr := Session.Set("a", nil)
		found[1], _ = Session.Get("a", new(any))
		deleteErr := Session.Delete("a")
		found[2], _ = Session.Get("a", new(any))
		return errors.Join(setErr, deleteErr)
	})
	wantEqual(t, err, nil)
	wantEqual(t, found, [3]bool{false, true, false})
}

func TestRefusesAsTheHostDoes(t *testing.T) {
	get := func(scope Scope, key string) func() error {
		return func() error { _, err := scope.Get(key, new(any)); return err }
	}
	set := func(scope Scope, key string, value any) func() error {
		return func() error { return scope.Set(key, value) }
	}
	edit := func(scope Scope, key string, value any) func() error {
		return func() error {
			_, err := Edit(scope, key, func(held *any) error { *held = value; return nil })
			return err
		}
	}
	tool := Tool{Reads: []string{"user:name"}, Writes: []string{"session:*", "context:*"}}
	for name, test := range map[string]struct {
		body func() error
		want RefusalKind
	}{
		"declared read":     {get(User, "name"), ""},
		"read of a write":   {get(Session, "a"), ""},
		"config":            {get(Config, "a"), ""},
		"call scope":        {set(Call, "a", 1), ""},
		"longest key":       {set(Session, strings.Repeat("k", 256), 1), ""},
		"largest value":     {set(Session, "a", strings.Repeat("x", 1<<20-2)), ""},
		"undeclared read":   {get(User, "names"), Denied},
		"write of a read":   {set(User, "name", 1), Denied},
		"edit of a read":    {edit(User, "name", 1), Denied},
		"edit to no JSON":   {edit(Session, "a", func() {}), Invalid},
		"large edit":        {edit(Session, "a", strings.Repeat("x", 1<<20-1)), Limit},
		"read-only scope":   {set(Context, "a", 1), Denied},
		"empty key":         {get(Session, ""), Invalid},
		"long key":          {set(Session, strings.Repeat("k", 257), 1), Invalid},
		"control character": {set(Session, "a\n", 1), Invalid},
		"star":              {get(Session, "a*"), Invalid},
		"not UTF-8":         {get(Session, "\xff"), Invalid},
		"not JSON":          {set(Session, "a", func() {}), Invalid},
		"large value":       {set(Session, "a", strings.Repeat("x", 1<<20-1)), Limit},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := within(t, tool, nil, test.body)
			refusal := &Refusal{}
			if err != nil && !errors.As(err, &refusal) {
				t.Fatal(err)
			}
			wantEqual(t, refusal.Kind, test.want)
		})
	}
}

func TestListsOnlyReadableKeysInOrder(t *testing.T) {
	var keys []string
	state := map[string]string{"n/é": "1", "n/b": "1", "n/B": "1", "no": "1", "z": "1", "user:n/a": "1"}
	_, err := within(t, Tool{Reads: []string{"n/*", "z", "user:*"}}, state, func() (err error) {
		keys, err = Session.Keys("n")
		return err
	})
	wantEqual(t, err, nil)
	wantEqual(t, keys, []string{"n/B", "n/b", "n/é"})
}

func TestKeepsNoWriteOfAFailedCall(t *testing.T) {
	cell, err := within(t, Tool{Writes: []string{"a"}}, map[string]string{"a": "1"}, func() error {
		return errors.Join(Session.Set("a", 2), errors.New("no"))
	})
	wantError(t, err, "no")
	wantEqual(t, cell.Get("a"), "1")
}

func TestForgetsTheCallScope(t *testing.T) {
	cell, err := within(t, Tool{}, nil, func() error { return Call.Set("a", 1) })
	wantEqual(t, err, nil)
	wantEqual(t, cell.Get("call:a"), "")
}

func TestEditWritesOnlyWhatSucceeds(t *testing.T) {
	cell, _ := within(t, Tool{Writes: []string{"*"}}, map[string]string{"text": `"a"`}, func() error {
		_, err := Edit(Session, "kept", func(m *map[string]int) error { (*m)["a"]++; return nil })
		wantEqual(t, err, nil)
		_, err = Edit(Session, "dropped", func(n *int) error { *n++; return errors.New("no") })
		wantError(t, err, "no")
		_, err = Edit(Session, "text", func(n *int) error { *n++; return nil })
		wantError(t, err, "cannot read `session:text`")
		return nil
	})
	wantEqual(t, []string{cell.Get("kept"), cell.Get("dropped"), cell.Get("text")}, []string{`{"a":1}`, "", `"a"`})
}

// addingHost holds one number, under the reducer add.
type addingHost struct {
	noHost
	total int
}

func (h *addingHost) getState(Scope, string) (string, error) { return strconv.Itoa(h.total), nil }

func (h *addingHost) setState(_ Scope, _, value string) error {
	change, err := strconv.Atoi(value)
	h.total += change
	return err
}

func (h *addingHost) setRawState(_ Scope, _, value string) (err error) {
	h.total, err = strconv.Atoi(value)
	return err
}

func TestEditSkipsTheReducerAndSetDoesNot(t *testing.T) {
	adding := &addingHost{}
	defer func(outer imports) { host = outer }(host)
	host = adding

	for range 4 {
		_, err := Edit(Session, "total", func(total *int) error { *total++; return nil })
		wantEqual(t, err, nil)
	}
	wantEqual(t, adding.total, 4)
	wantEqual(t, Session.Set("total", 1), nil)
	wantEqual(t, adding.total, 5)
}

func TestExplainsStateOutsideACall(t *testing.T) {
	wantError(t, Session.Set("a", 1), "Harness.Call")
}

func TestSendsOnlyToDeclaredOrigins(t *testing.T) {
	only(func(args struct{ URL string }) (string, error) {
		response, err := Send(Request{URL: args.URL})
		return response.Header.Get("x-method"), err
	}, Tool{Origins: []string{"https://api.example.com", "https://*.example.org/v2"}})
	cell := NewHarness(t)
	_, err := cell.Call("tool", `{"URL":"https://api.example.com"}`)
	wantError(t, err, "set Harness.HTTP")

	cell.HTTP = func(request Request) (Response, error) {
		return Response{Header: Header{{"X-Method", request.Method}}}, nil
	}
	for _, url := range []string{"https://API.example.com:443/a", "https://api.example.com?a", "https://a.example.org/v2/b", "https://a.example.org/v2?b"} {
		wantEqual(t, call(t, cell, `{"URL":"`+url+`"}`), `"GET"`)
	}
	for _, url := range []string{
		"http://api.example.com", "https://api.example.com:8443", "https://api.example.com.test", "https://a.example.org/v2x",
		"https://example.org/v2/", "https://a.example.org/v1/",
	} {
		_, err := cell.Call("tool", `{"URL":"`+url+`"}`)
		wantError(t, err, "add it to Tool.Origins")
	}
}
