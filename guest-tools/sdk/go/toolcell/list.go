package toolcell

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// listing is the WIT's record tool. An empty text stands for none.
type listing struct {
	name, description         string
	inputSchema, outputSchema string
	reads, writes             []pattern
	origins                   []string
	annotations               string
}

// listTools answers the export list-tools. Declarations are checked here, so that calls do not pay for it.
func listTools() ([]listing, error) {
	var listings []listing
	for _, tool := range registry {
		if tool.Name == "" {
			return nil, errors.New("a tool that is a function literal or a method has no name: set Tool.Name")
		}
		if slices.ContainsFunc(listings, func(other listing) bool { return other.name == tool.Name }) {
			return nil, fmt.Errorf("two tools are named `%s`: set another Tool.Name for one", tool.Name)
		}
		entry, err := describe(tool)
		if err != nil {
			return nil, fmt.Errorf("tool `%s`: %w", tool.Name, err)
		}
		listings = append(listings, entry)
	}
	return listings, nil
}

func describe(tool registered) (listing, error) {
	const nameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if len(tool.Name) > 64 || strings.Trim(tool.Name, nameLetters) != "" {
		return listing{}, errors.New("a name is 1 to 64 of a-z A-Z 0-9 _ -")
	}
	entry := listing{name: tool.Name, description: tool.Description, origins: tool.Origins}
	var errs [5]error
	entry.inputSchema, errs[0] = inputSchema(tool.args)
	entry.outputSchema, errs[1] = outputSchema(tool.result)
	entry.reads, errs[2] = parsePatterns(tool.Reads)
	entry.writes, errs[3] = parsePatterns(tool.Writes)
	entry.annotations, errs[4] = annotations(tool.Tool)
	return entry, errors.Join(errs[:]...)
}

func annotations(tool Tool) (string, error) {
	all := map[string]any{}
	maps.Copy(all, tool.Annotations)
	if tool.ReadOnly {
		all["readOnlyHint"] = true
	}
	if len(all) == 0 {
		return "", nil
	}
	return encode(all)
}

// pattern is one key or, if key ends in *, every key with that prefix.
type pattern struct {
	scope Scope
	key   string
}

func parsePattern(text string) (pattern, error) {
	name, key, scoped := strings.Cut(text, ":")
	if !scoped {
		return pattern{Session, text}, nil
	}
	scope, err := ParseScope(name)
	return pattern{scope, key}, err
}

func parsePatterns(texts []string) ([]pattern, error) {
	patterns := make([]pattern, len(texts))
	for i, text := range texts {
		var err error
		if patterns[i], err = parsePattern(text); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}
