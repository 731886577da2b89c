// Package keymap holds the console's key bindings as data. The help screen, the
// hints and docs/keys.md are all made from them.
package keymap

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/bubbles/key"
)

// Command is something that a key does. Its value is its name in the config file.
type Command string

// Binding gives a command its keys, named as in "j", "G", "enter", "space" or "ctrl+d".
type Binding struct {
	Command Command
	key.Binding
	// yields marks a command that is younger than some config files. It gives up a key that one of them uses.
	yields bool
}

func bind(command Command, help string, keys ...string) Binding {
	return Binding{Command: command, Binding: key.NewBinding(key.WithKeys(keys...), key.WithHelp(keys[0], help))}
}

func yielding(b Binding) Binding {
	b.yields = true
	return b
}

// Group is the bindings of one place in the console.
type Group struct {
	Title    string
	Bindings []Binding
	// Everywhere marks keys that work on every screen, which no other group may use.
	Everywhere bool
	// Dialog marks keys that work in a dialog, where only the moving keys apply besides.
	Dialog bool
}

type Map struct{ Groups []Group }

func Default() Map { return Map{groups()} }

func New(overrides map[string][]string) (Map, error) {
	m := Default()
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		binding := m.find(Command(name))
		if binding == nil {
			return Map{}, fmt.Errorf("[keys] has no command %q; docs/keys.md lists the commands", name)
		}
		if len(overrides[name]) == 0 {
			return Map{}, fmt.Errorf("[keys] gives %s no key; name one, or remove the line", name)
		}
		for _, pressed := range overrides[name] {
			if err := checkKey(pressed); err != nil {
				return Map{}, fmt.Errorf("[keys] %s: %w", name, err)
			}
		}
		binding.SetKeys(overrides[name]...)
		binding.yields = false
	}
	return m, m.checkClashes()
}

func (m Map) find(command Command) *Binding {
	for _, group := range m.Groups {
		for i := range group.Bindings {
			if group.Bindings[i].Command == command {
				return &group.Bindings[i]
			}
		}
	}
	return nil
}

func (m Map) Is(pressed fmt.Stringer, command Command) bool {
	binding := m.find(command)
	return binding != nil && key.Matches(pressed, binding.Binding)
}

// Key is the key to show for a command, or "" if it has none.
func (m Map) Key(command Command) string {
	if binding := m.find(command); binding != nil && binding.Enabled() {
		return binding.Keys()[0]
	}
	return ""
}

func (m Map) Hint(command Command, does string) key.Binding { return Hint(m.Key(command), does) }

// Hint is a key with a word on what it does now.
func Hint(name, does string) key.Binding {
	hint := key.NewBinding(key.WithKeys(name), key.WithHelp(name, does))
	hint.SetEnabled(name != "")
	return hint
}

var namedKeys = strings.Fields(`up down left right pgup pgdown home end enter esc tab shift+tab space backspace
	delete insert f1 f2 f3 f4 f5 f6 f7 f8 f9 f10 f11 f12`)

func checkKey(key string) error {
	letter, control := strings.CutPrefix(key, "ctrl+")
	r, size := utf8.DecodeRuneInString(letter)
	single := size > 0 && size == len(letter) && unicode.IsGraphic(r) && r != ' '
	switch {
	case control && single && strings.ContainsRune("abcimqsz", r), single && !control && r >= '1' && r <= '9':
		return fmt.Errorf("%q is kept for the terminal or for switching screens; choose another key", key)
	case single && (!control || r >= 'a' && r <= 'z'), slices.Contains(namedKeys, key):
		return nil
	}
	return fmt.Errorf("%q is not a key; write one character, ctrl+ and a letter, or one of %s",
		key, strings.Join(namedKeys[:16], ", "))
}

// checkClashes refuses a key that would mean two things in one place.
func (m Map) checkClashes() error {
	for _, group := range m.Groups {
		taken := map[string]*Binding{}
		for i, other := range m.Groups {
			if applies := other.Title == group.Title || i == 0 || other.Everywhere && !group.Dialog; !applies {
				continue
			}
			for b := range other.Bindings {
				if err := claim(taken, &other.Bindings[b]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func claim(taken map[string]*Binding, binding *Binding) error {
	for _, name := range binding.Keys() {
		switch first := taken[name]; {
		case first == nil || first == binding:
		case binding.yields:
			binding.Unbind()
			return nil
		case first.yields:
			first.Unbind()
		default:
			return fmt.Errorf("[keys] binds %q to both %s and %s; give one of them another key",
				name, first.Command, binding.Command)
		}
		taken[name] = binding
	}
	return nil
}
