package main

import (
	"testing"

	"toolcell"
)

func TestAddsToTheStoredCount(t *testing.T) {
	cell := toolcell.NewHarness(t)
	cell.Set("session:count", "40")

	total, err := cell.Call("count", `{"by": 2}`)

	if err != nil || total != "42" {
		t.Fatalf("count = %s, %v; want 42", total, err)
	}
	if stored := cell.Get("session:count"); stored != "42" {
		t.Errorf("session:count = %s; want 42", stored)
	}
}
