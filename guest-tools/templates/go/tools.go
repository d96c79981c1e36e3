// The tools of my-plugin.
package main

import "toolcell"

func init() {
	toolcell.Register(count, toolcell.Tool{
		Description: "Add to this conversation's counter, and return the total.",
		Writes:      []string{"session:count"},
	})
}

type countArgs struct {
	By int `json:"by" description:"How much to add." default:"1"`
}

func count(args countArgs) (int, error) {
	return toolcell.Edit(toolcell.Session, "count", func(total *int) error {
		*total += args.By
		return nil
	})
}

// Go needs a main function, though the host never calls it.
func main() {}
