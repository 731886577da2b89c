package runbook

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
)

func TestBuiltInRunbooksHaveNoMistakes(t *testing.T) {
	entries, err := Library{}.List()
	if err != nil || len(entries) == 0 {
		t.Fatalf("got %d runbooks, error %v", len(entries), err)
	}
	for _, entry := range entries {
		if mistakes, ok := errors.AsType[Mistakes](entry.Err); ok {
			for _, m := range mistakes {
				t.Error(m)
			}
		} else if entry.Book.Summary == "" {
			t.Errorf("%s has no summary", entry.Name)
		}
	}
}

func TestAUsersRunbookHidesABuiltInOne(t *testing.T) {
	library := Library{Dir: t.TempDir()}
	if err := os.WriteFile(filepath.Join(library.Dir, "add-node.yml"), []byte(sample), 0o600); err != nil {
		t.Fatal(err)
	}
	if b, err := library.Open("add-node"); err != nil || b.Summary != "Café" {
		t.Errorf("got %+v, %v", b, err)
	}
	if _, err := library.Open("add-nod"); err == nil || !strings.Contains(err.Error(), "add-node") {
		t.Errorf("got %v", err)
	}
}

func TestTheManualHoldsAWorkingExampleAndEveryName(t *testing.T) {
	manual, err := os.ReadFile("../../docs/runbooks.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if _, err := unroll(mustParse(t, example), command.Args{"ticket": {"CHG 4711"}}); err != nil {
		t.Error(err)
	}
	for _, c := range catalogue.Conditions() {
		if !strings.Contains(string(manual), "`"+c.Name+"`") {
			t.Errorf("the manual lacks the condition %s", c.Name)
		}
	}
}
