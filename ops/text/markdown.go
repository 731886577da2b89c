package text

import "strings"

var markdownEscapes = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "<", "&lt;", ">", "&gt;", "&", "&amp;",
	"|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`, "!", `\!`, "://", `\://`, "www.", `www\.`, "@", `\@`,
)

// Markdown returns s as text that stays text in a Markdown paragraph, list or table cell.
func Markdown(s string) string {
	s = markdownEscapes.Replace(Safe(Redact(s)))
	// At the start of a line these would open a list, a rule or a code block.
	lead := len(s) - len(strings.TrimLeft(s, "0123456789"))
	switch {
	case lead == len(s):
	case s[0] == ' ':
		return "&#32;" + s[1:]
	case lead == 0 && strings.ContainsRune("-+=", rune(s[0])),
		lead > 0 && (strings.HasPrefix(s[lead:], ". ") || s[lead] == ')'):
		return s[:lead] + `\` + s[lead:]
	}
	return s
}
