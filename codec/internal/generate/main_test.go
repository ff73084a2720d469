package main

import (
	"bytes"
	"os"
	"testing"
)

func TestGeneratedFileIsCurrent(t *testing.T) {
	table, err := os.ReadFile("../../methods.txt")
	if err != nil {
		t.Fatal(err)
	}
	want, err := generate(string(table))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile("../../methods_generated.go"); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("methods_generated.go is stale (%v): run go generate ./codec", err)
	}
}
