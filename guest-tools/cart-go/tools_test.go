package main

import (
	"testing"

	"toolcell"
)

func TestFillsAndEmptiesTheCart(t *testing.T) {
	cell := toolcell.NewHarness(t)
	for _, step := range []struct{ tool, args, want string }{
		{"view_cart", `{}`, `{}`},
		{"add_item", `{"item": "apple"}`, `{"apple":1}`},
		{"add_item", `{"item": "pear", "quantity": 3}`, `{"apple":1,"pear":3}`},
		{"remove_item", `{"item": "pear", "quantity": 1}`, `{"apple":1,"pear":2}`},
		{"remove_item", `{"item": "pear"}`, `{"apple":1}`},
		{"view_cart", `{}`, `{"apple":1}`},
		{"clear_cart", `{}`, `{}`},
	} {
		if got, err := cell.Call(step.tool, step.args); err != nil || got != step.want {
			t.Fatalf("%s %s = %s, %v; want %s", step.tool, step.args, got, err, step.want)
		}
	}
	if stored := cell.Get("session:cart"); stored != "" {
		t.Errorf("the cleared cart is stored as %s", stored)
	}
}

func TestCannotRemoveWhatIsNotThere(t *testing.T) {
	_, err := toolcell.NewHarness(t).Call("remove_item", `{"item": "pear"}`)
	if err == nil || err.Error() != "pear is not in the cart" {
		t.Errorf("got the error %v", err)
	}
}

func TestRefusesACountThatOverflows(t *testing.T) {
	cell := toolcell.NewHarness(t)
	cell.Set("session:cart", `{"apple": 9223372036854775807}`)
	if got, err := cell.Call("add_item", `{"item": "apple"}`); err == nil {
		t.Errorf("got %s, want an error", got)
	}
}
