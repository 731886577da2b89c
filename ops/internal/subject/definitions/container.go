package definitions

import (
	"strings"

	"github.com/tidwall/gjson"
)

// container is a JSON object or array, one level deep, that keeps its layout when it is edited.
type container struct {
	open, close string // close includes the space before the bracket
	members     []member
}

// member is head + value in the text. The head holds the space before it and, in an object, the key and colon.
type member struct{ head, key, value string }

func split(raw string) *container {
	c := &container{open: raw[:1], members: make([]member, 0, 8)}
	end := 1
	gjson.Parse(raw).ForEach(func(key, value gjson.Result) bool {
		head := raw[end:value.Index]
		if len(c.members) > 0 {
			_, head, _ = strings.Cut(head, ",")
		}
		c.members = append(c.members, member{head, key.Str, value.Raw})
		end = value.Index + len(value.Raw)
		return true
	})
	c.close = raw[end:]
	return c
}

func (c *container) get(key string) gjson.Result {
	for i := len(c.members) - 1; i >= 0; i-- {
		if c.members[i].key == key {
			return gjson.Parse(c.members[i].value)
		}
	}
	return gjson.Result{}
}

// set replaces or adds a member. The value "" removes it.
func (c *container) set(key, value string) {
	found := false
	for i := range c.members {
		if c.members[i].key == key {
			c.members[i].value, found = value, true
		}
	}
	if !found {
		c.add(key, value)
	}
}

// add appends a member, laid out like the one before it.
func (c *container) add(key, value string) {
	var like string
	if len(c.members) > 0 {
		like = c.members[len(c.members)-1].head
	}
	head := like[:len(like)-len(strings.TrimLeft(like, " \t\r\n"))]
	if c.open == "{" {
		head += encode(key) + ":" + like[len(strings.TrimRight(like, " ")):]
	}
	c.members = append(c.members, member{head, key, value})
}

func (c *container) String() string {
	size := len(c.open) + len(c.close)
	for _, m := range c.members {
		size += len(m.head) + len(m.value) + 1
	}
	var out strings.Builder
	out.Grow(size)
	out.WriteString(c.open)
	for _, m := range c.members {
		if m.value == "" {
			continue
		}
		if out.Len() > len(c.open) {
			out.WriteByte(',')
		}
		out.WriteString(m.head)
		out.WriteString(m.value)
	}
	out.WriteString(c.close)
	return out.String()
}

// textOf reads a name as the reader does: a bare number counts as its digits.
func textOf(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.Str
}
