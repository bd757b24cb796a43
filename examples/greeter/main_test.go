package main

import "testing"

func TestPreferredLanguage(t *testing.T) {
	if got, err := greet("ja;q=0.9, de-CH;q=0.8, fr;q=0.5"); got != "Hallo" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFallsBackOnEnglish(t *testing.T) {
	if got, err := greet(""); got != "Hello" {
		t.Errorf("got %q, %v", got, err)
	}
}
