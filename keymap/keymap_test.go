package keymap

import (
	"strings"
	"testing"
)

func TestTheDefaultsAreSound(t *testing.T) {
	m, err := New(nil)
	if err != nil {
		t.Fatal(err)
	}
	seen := map[Command]bool{}
	for _, group := range m.Groups {
		for _, b := range group.Bindings {
			if seen[b.Command] {
				t.Errorf("%s is declared twice", b.Command)
			}
			seen[b.Command] = true
			for _, key := range b.Keys() {
				if err := checkKey(key); err != nil {
					t.Errorf("%s: %v", b.Command, err)
				}
			}
		}
	}
}

func TestAnOverrideReplacesTheKeysOfOneMapOnly(t *testing.T) {
	m, err := New(map[string][]string{"quit": {"Q", "f10"}})
	if err != nil {
		t.Fatal(err)
	}
	if !m.Is(pressed("f10"), Quit) || m.Is(pressed("q"), Quit) || m.Key(Quit) != "Q" {
		t.Errorf("quit is bound to %v", m.find(Quit).Keys())
	}
	if !Default().Is(pressed("q"), Quit) {
		t.Error("the override changed the defaults")
	}
}

func TestBadOverridesAreRefused(t *testing.T) {
	for want, overrides := range map[string]map[string][]string{
		`no command "exit"`:          {"exit": {"x"}},
		"gives quit no key":          {"quit": {}},
		`"Escape" is not a key`:      {"quit": {"Escape"}},
		`"" is not a key`:            {"quit": {""}},
		`"ctrl+b" is kept`:           {"quit": {"ctrl+b"}},
		`"2" is kept`:                {"quit": {"2"}},
		`"j" to both down and quit`:  {"quit": {"j"}},
		`"enter" to both open and c`: {"confirm": {"enter"}},
	} {
		if _, err := New(overrides); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%v) = %v, want an error with %s", overrides, err, want)
		}
	}
}

type pressed string

func (p pressed) String() string { return string(p) }

func TestANewKeyYieldsToAConfigThatUsesIt(t *testing.T) {
	m, err := New(map[string][]string{"dr-failover": {"y"}, "expand": {"c"}})
	if err != nil || m.Key(Copy) != "" || m.Key(CopyCommand) != "" || !m.Is(pressed("c"), Expand) {
		t.Errorf("%v; copy is on %q and %q", err, m.Key(Copy), m.Key(CopyCommand))
	}
}
