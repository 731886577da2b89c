package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"gotest.tools/v3/golden"

	"github.com/warren/warren/ops/text"
)

const commandsPreface = `# Commands

<!-- Made by: go test ./cmd/warren -update -->

Without a command, warren opens the console. ~warren help COMMAND~ gives each command's flags and examples.
~NODE~ is a node's name or any unambiguous part of it, and the vhost is ~/~ unless ~--vhost~ names another.
[Safety](safety.md#plans-and-checks) has the flags and exit codes that the commands share.
`

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	root := (&app{}).rootCommand()
	var out strings.Builder
	out.WriteString(strings.ReplaceAll(commandsPreface, "~", "`"))
	var list func(*cobra.Command)
	list = func(cmd *cobra.Command) {
		if !cmd.HasSubCommands() {
			usage := strings.TrimPrefix(cmd.Parent().CommandPath()+" "+cmd.Use, root.Name()+" ")
			fmt.Fprintf(&out, "- `%s`: %s.\n", usage, cmd.Short)
		}
		for _, child := range cmd.Commands() {
			list(child)
		}
	}
	for _, group := range root.Groups() {
		fmt.Fprintf(&out, "\n## %s\n\n", strings.TrimSuffix(group.Title, ":"))
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				list(cmd)
			}
		}
	}
	golden.Assert(t, out.String(), "../../../docs/commands.md")
}

// pages gives the text of each page of the manual, by its path.
func pages(t *testing.T) map[string]string {
	paths, _ := filepath.Glob("../../docs/*.md")
	texts := map[string]string{}
	for _, path := range append(paths, "../../README.md", "../../CHANGELOG.md") {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = strings.ReplaceAll(string(content), "\r\n", "\n")
	}
	return texts
}

// misuse says why warren would not understand these arguments.
func misuse(line string) error {
	words, err := text.Words(line)
	if err != nil {
		return err
	}
	if end := slices.IndexFunc(words, regexp.MustCompile(`^(#|>|\||&&)$`).MatchString); end >= 0 {
		words = words[:end]
	}
	root := (&app{}).rootCommand()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	cmd, rest, err := root.Find(words)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	if cmd.HasSubCommands() {
		return onlyCommands(cmd, cmd.Flags().Args())
	}
	return nil
}

func TestAMistypedCommandIsToldTheNearest(t *testing.T) {
	for line, want := range map[string]string{
		"queus": `there is no command "warren queus"; did you mean queue or queues?`, "dr statsu": "mean status?",
		"dr zzzzz": "see `warren dr --help`",
	} {
		if err := misuse(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("warren %s: %v", line, err)
		}
	}
}

func TestTheManualsCommandLinesParse(t *testing.T) {
	for _, wrong := range []string{"dran mq2", "dr protekt", "drain mq2 --whait 5m", "why 'orders"} {
		if misuse(wrong) == nil {
			t.Errorf("warren %s passes", wrong)
		}
	}
	inBlock := regexp.MustCompile(`(?m)^(?:\$ |ExecStart=\S*/)?warren (.*)$`)
	inline := regexp.MustCompile("`warren ([^`]*)`")
	count := 0
	for path, page := range pages(t) {
		for i, part := range strings.Split(strings.ReplaceAll(page, "\\\n", ""), "```") {
			for _, line := range []*regexp.Regexp{inline, inBlock}[i%2].FindAllStringSubmatch(part, -1) {
				count++
				if err := misuse(line[1]); err != nil {
					t.Errorf("%s: warren %s: %v", filepath.Base(path), line[1], err)
				}
			}
		}
	}
	if count < 100 {
		t.Errorf("only %d command lines were found", count)
	}
}

// anchors are those that GitHub gives a page's headings.
func anchors(page string) (names []string) {
	page = regexp.MustCompile("(?s)```.*?```").ReplaceAllString(page, "")
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		name := regexp.MustCompile(`[^\pL\pN _-]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(name, " ", "-"))
	}
	return names
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	all, linked := pages(t), map[string]bool{"../../README.md": true}
	for path, page := range all {
		for _, link := range regexp.MustCompile(`\]\(([^):]+)\)`).FindAllStringSubmatch(page, -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
				linked[target] = true
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchors(all[target]), anchor) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(path), link[1])
			}
		}
	}
	for path := range all {
		if !linked[path] {
			t.Errorf("no page links to %s", filepath.Base(path))
		}
	}
}
