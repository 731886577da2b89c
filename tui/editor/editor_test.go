package editor

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

func TestWhatAnEditorLeaves(t *testing.T) {
	shell := func(script string) string { return text.Command("sh", "-c", script, "an editor") }
	for _, c := range []struct{ original, editor, want, fails string }{
		{original: "a", editor: shell(`echo b >"$1"`), want: "b"},
		{original: "a", editor: shell(`printf 'b\n\n' >"$1"`), want: "b\n"},
		{original: "a\n", editor: shell(`echo b >"$1"`), want: "b\n"},
		{original: "a\r\nb", editor: shell(`printf 'a\r\nc\r\n' >"$1"`), want: "a\r\nc"},
		{original: "a", editor: shell(`echo @b >"$1"`), want: "@@b"},
		{original: "a", editor: shell(`echo b >"$1.swp"; mv "$1.swp" "$1"; touch "$1~"`), want: "b"},
		{original: "a", editor: shell(`m=$(ls -l "$1" | cut -c1-10); echo "$m ${1##*.}" >"$1"`), want: "-rw------- json"},
		{original: "a", editor: shell(`echo >>"$1"`), fails: "not changed"},
		{original: "a", editor: "true", fails: "not changed"},
		{original: "a", editor: shell(`echo >"$1"`), fails: "left empty"},
		{original: "a", editor: shell(`echo b >"$1"; exit 1`), fails: "failed"},
		{original: "a", editor: "no-such-editor", fails: "name one in $VISUAL"},
		{original: "a", editor: "vi 'x", fails: "correct $VISUAL"},
	} {
		temporary := t.TempDir()
		t.Setenv("TMPDIR", temporary)
		t.Setenv("VISUAL", "")
		t.Setenv("EDITOR", c.editor)
		draft := &resource.Draft{Text: c.original, Extension: ".json", Param: "body"}
		request, err := Edit(t.Context(), draft, command.Request("replay"), Terminal{})
		if got := command.Args(request.Args).Text("body"); got != c.want || !strings.Contains(text.Error(err), c.fails) {
			t.Errorf("%s made %q of %q, with %v", c.editor, got, c.original, err)
		}
		if left, _ := os.ReadDir(temporary); len(left) > 0 {
			t.Errorf("%s left %v", c.editor, left)
		}
	}
}

// cancelling ends a context when the editor has started.
type cancelling context.CancelFunc

func (c cancelling) Write(p []byte) (int, error) {
	c()
	return len(p), nil
}

func TestAnInterruptEndsTheEditorAndRemovesTheFile(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	t.Setenv("VISUAL", `sh -c 'echo started; exec sleep 600'`)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := Edit(ctx, &resource.Draft{Text: "a"}, command.Request("replay"), Terminal{Out: cancelling(cancel)})
	if left, _ := os.ReadDir(temporary); err == nil || len(left) > 0 {
		t.Errorf("it gave %v, and left %v", err, left)
	}
}
