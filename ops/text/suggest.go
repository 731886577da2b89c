package text

import (
	"fmt"
	"slices"
	"strings"
)

// Suggest names the choice that was probably meant, or else all of them.
func Suggest(word string, choices []string) string {
	typed := typos(strings.ReplaceAll(strings.ToLower(word), "_", "-"))
	for _, choice := range choices {
		if slices.ContainsFunc(typos(choice), func(typo string) bool { return slices.Contains(typed, typo) }) {
			return fmt.Sprintf("did you mean %q?", choice)
		}
	}
	if len(choices) == 0 {
		return "remove it"
	}
	return "choose from " + List(choices, 40)
}

// typos lists a word, and a short word less each of its letters. Two words that differ by one typo share one.
func typos(word string) []string {
	const longest = 40
	list := []string{word}
	for i := 0; i < len(word) && len(word) > 2 && len(word) <= longest; i++ {
		list = append(list, word[:i]+word[i+1:])
	}
	return list
}
