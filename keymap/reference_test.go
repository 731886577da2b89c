package keymap

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/keys.md")

const preface = `# Keys

<!-- Made from the keymap package: go test ./keymap -update -->

No key changes a cluster: an action opens a plan, and cancel is its default. A digit opens a screen.
The mouse, ~ctrl+a~, ~ctrl+b~ and ~ctrl+s~ are left to the terminal.

To change a key, name its command in the config file.
The keys given replace the command's own, and a key that would mean two things in one place is refused.

~~~toml
[keys]
quit = ["Q"]
down = ["ctrl+n", "down"]
~~~
`

func reference() string {
	var out strings.Builder
	out.WriteString(strings.ReplaceAll(preface, "~", "`"))
	for _, group := range Default().Groups {
		fmt.Fprintf(&out, "\n## %s\n\n| Keys | What they do | Command |\n|---|---|---|\n", group.Title)
		for _, b := range group.Bindings {
			fmt.Fprintf(&out, "| `%s` | %s | `%s` |\n", strings.Join(b.Keys(), "` `"), b.Help().Desc, b.Command)
		}
	}
	return out.String()
}

func TestTheReferencesExampleIsAccepted(t *testing.T) {
	overrides := map[string][]string{}
	for _, line := range regexp.MustCompile(`(?m)^(\S+) = (.*)$`).FindAllStringSubmatch(preface, -1) {
		var keys []string
		if err := json.Unmarshal([]byte(line[2]), &keys); err != nil {
			t.Fatal(err)
		}
		overrides[line[1]] = keys
	}
	if _, err := New(overrides); err != nil || len(overrides) == 0 {
		t.Errorf("%v gave %v", overrides, err)
	}
}

func TestTheKeyReferenceIsCurrent(t *testing.T) {
	const path = "../docs/keys.md"
	if *update {
		if err := os.WriteFile(path, []byte(reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	written, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if strings.ReplaceAll(string(written), "\r\n", "\n") != reference() {
		t.Error("docs/keys.md is out of date; run: go test ./keymap -update")
	}
}
