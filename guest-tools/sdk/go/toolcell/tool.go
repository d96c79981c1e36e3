// Package toolcell turns Go functions into the tools of a Toolcell plugin.
//
// A tool takes a struct of arguments and returns a result or an error:
//
//	type greetArgs struct {
//		Name string `json:"name" description:"Whom to greet."`
//	}
//
//	func greet(args greetArgs) (string, error) {
//		return "Hello, " + args.Name, toolcell.Session.Set("name", args.Name)
//	}
//
//	func init() {
//		toolcell.Register(greet, toolcell.Tool{Description: "Greet someone.", Writes: []string{"session:name"}})
//	}
//
// Every call runs in a new instance, so only state outlives it. [Harness] runs tools under go test.
package toolcell

import (
	"fmt"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"unicode"
)

// Tool says what a tool does and what it asks to touch.
type Tool struct {
	// Name is 1 to 64 of a-z A-Z 0-9 _ -. The default is the function's name in snake case.
	Name string
	// Description tells the model what the tool does.
	Description string
	// Reads and Writes are key patterns such as "session:cart" and "user:facts/*".
	// With no colon the scope is the session. Writing a key implies reading it.
	Reads, Writes []string
	// Origins are those it may reach, such as "https://api.example.com"; "*" for whichever are granted.
	Origins []string
	// ReadOnly sets the annotation readOnlyHint.
	ReadOnly bool
	// Annotations are MCP tool annotations.
	Annotations map[string]any
}

// registered is a tool with its types erased.
type registered struct {
	Tool
	args, result reflect.Type
	run          func(args string) (string, error)
}

var registry []registered

// Register offers a function as a tool. Call it from init.
//
// The schemas come from Args, which is a struct, and from Result, by the rules of encoding/json.
// An argument is required unless it is a pointer, has a default, or is marked omitempty or omitzero.
// These tags add the JSON Schema keyword of the same name: description, default, enum (separated
// by commas), pattern, format, minimum, maximum, minLength, maxLength, minItems and maxItems.
//
// An error or a panic fails the call: its text goes to the model, and no write is kept.
func Register[Args, Result any](function func(Args) (Result, error), tool Tool) {
	if tool.Name == "" {
		tool.Name = nameOf(function)
	}
	run := func(text string) (string, error) {
		var args Args
		if err := decodeArgs(text, &args); err != nil {
			return "", fmt.Errorf("invalid arguments: %w", err)
		}
		result, err := function(args)
		if err != nil {
			return "", err
		}
		emptyIfNil(&result)
		if text, err = encode(result); err != nil {
			return "", fmt.Errorf("the result is not JSON: %w", err)
		}
		return text, nil
	}
	registry = append(registry, registered{tool, reflect.TypeFor[Args](), reflect.TypeFor[Result](), run})
}

// nameOf gives "fetch_url" for the function fetchURL, and "" for a function literal or a method.
func nameOf(function any) string {
	path := runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()
	_, local, _ := strings.Cut(path[strings.LastIndexByte(path, '/')+1:], ".")
	if strings.Contains(local, ".") {
		return ""
	}
	var name strings.Builder
	letters := []rune(local)
	for i, letter := range letters {
		if i > 0 && unicode.IsUpper(letter) {
			lowerFollows := i+1 < len(letters) && unicode.IsLower(letters[i+1])
			if lowerFollows || !unicode.IsUpper(letters[i-1]) {
				name.WriteByte('_')
			}
		}
		name.WriteRune(unicode.ToLower(letter))
	}
	return name.String()
}

// callTool answers the export call-tool.
func callTool(name, args string) (result string, failure error) {
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Fprintf(os.Stderr, "panic: %v\n\n%s", cause, debug.Stack())
			failure = fmt.Errorf("%v", cause)
		}
	}()
	for _, tool := range registry {
		if tool.Name == name {
			return tool.run(args)
		}
	}
	return "", fmt.Errorf("no tool is named `%s`", name)
}
