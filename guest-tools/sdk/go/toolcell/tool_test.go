package toolcell

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

type none = struct{}

// only makes a function the plugin's one tool, named "tool" unless it has a name.
func only[Args, Result any](function func(Args) (Result, error), tool Tool) {
	if tool.Name == "" {
		tool.Name = "tool"
	}
	registry = nil
	Register(function, tool)
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func call(t *testing.T, cell *Harness, args string) string {
	t.Helper()
	result, err := cell.Call("tool", args)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func fetchURLTitle(none) (any, error) { return nil, nil }

func TestNamesAToolAfterItsFunction(t *testing.T) {
	wantEqual(t, nameOf(fetchURLTitle), "fetch_url_title")
}

func TestListsWhatAToolDeclares(t *testing.T) {
	only(fetchURLTitle, Tool{
		Description: "Does it.",
		Reads:       []string{"user:a:b/*"},
		Writes:      []string{"cart"},
		Origins:     []string{"*"},
		ReadOnly:    true,
		Annotations: map[string]any{"title": "It"},
	})
	wantEqual(t, NewHarness(t).tools, []listing{{
		name:        "tool",
		description: "Does it.",
		inputSchema: `{"additionalProperties":false,"properties":{},"type":"object"}`,
		reads:       []pattern{{User, "a:b/*"}},
		writes:      []pattern{{Session, "cart"}},
		origins:     []string{"*"},
		annotations: `{"readOnlyHint":true,"title":"It"}`,
	}})
}

func TestRefusesBadDeclarations(t *testing.T) {
	for message, declare := range map[string]func(){
		"tool `tool`: unknown scope `sesion`": func() { only(fetchURLTitle, Tool{Reads: []string{"sesion:a"}}) },
		"a name is 1 to 64":                   func() { only(fetchURLTitle, Tool{Name: "a b"}) },
		"use a struct":                        func() { only(func(int) (int, error) { return 0, nil }, Tool{}) },
		"set Tool.Name":                       func() { Register(func(none) (int, error) { return 0, nil }, Tool{}) },
		"two tools are named":                 func() { Register(fetchURLTitle, Tool{}); Register(fetchURLTitle, Tool{}) },
	} {
		registry = nil
		declare()
		_, err := listTools()
		wantError(t, err, message)
	}
}

func TestFillsInDefaults(t *testing.T) {
	type page struct {
		Size int `json:"size" default:"10"`
	}
	type args struct {
		page
		Sort  string `json:"sort" default:"name"`
		Exact bool   `json:"exact" default:"true"`
	}
	only(func(a args) (args, error) { return a, nil }, Tool{})
	cell := NewHarness(t)
	wantEqual(t, call(t, cell, `{}`), `{"size":10,"sort":"name","exact":true}`)
	wantEqual(t, call(t, cell, `{"size":0,"sort":"","exact":false}`), `{"size":0,"sort":"","exact":false}`)
}

func TestKeepsDigitsAndText(t *testing.T) {
	only(func(args struct{ Value any }) (any, error) { return args.Value, nil }, Tool{})
	value := `[9007199254740993,0.10,"<é\u0000>"]`
	wantEqual(t, call(t, NewHarness(t), `{"Value":`+value+`}`), value)
}

func TestReturnsANilSliceAsAnEmptyOne(t *testing.T) {
	only(func(none) ([]int, error) { return nil, nil }, Tool{})
	wantEqual(t, call(t, NewHarness(t), `{}`), `[]`)
}

func TestFailsTheCallOnAnyError(t *testing.T) {
	only(func(args struct{ Case int }) (any, error) {
		return []any{nil, math.NaN(), json.RawMessage("\"\xff\"")}[args.Case], []error{errors.New("no"), nil, nil}[args.Case]
	}, Tool{})
	cell := NewHarness(t)
	for args, message := range map[string]string{
		`{"Case":0}`:   "no",
		`{"Case":1}`:   "the result is not JSON",
		`{"Case":2}`:   "not UTF-8",
		`{"Case":"a"}`: "invalid arguments",
	} {
		_, err := cell.Call("tool", args)
		wantError(t, err, message)
	}
	_, err := cell.Call("other", `{}`)
	wantError(t, err, "no tool is named `other`")
}

func TestTurnsAPanicIntoAnErrorAndLogsItsStack(t *testing.T) {
	logs, err := os.Create(filepath.Join(t.TempDir(), "logs"))
	if err != nil {
		t.Fatal(err)
	}
	defer logs.Close()
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = logs

	only(func(none) (any, error) { panic("it broke") }, Tool{})
	_, err = NewHarness(t).Call("tool", `{}`)

	wantError(t, err, "it broke")
	if text, _ := os.ReadFile(logs.Name()); !strings.Contains(string(text), "tool_test.go:") {
		t.Errorf("no stack in the logs: %s", text)
	}
}
