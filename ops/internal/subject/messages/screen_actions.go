package messages

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/internal/subject/savefile"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// scope is the messages that an action would be for.
type scope struct {
	// brief names it in the menu of another.
	name, brief string
	// rows are those of them that were examined.
	rows []int
	// With byMark there are no others. Without, they are all in the queue that match where.
	byMark bool
	where  string
}

// offer is for the marked rows, or else for the group or the filter, or else for the selected row.
func (b *browser) offer(c resource.Choice) resource.Offer {
	if len(c.Shown) == 0 && len(c.Marked) == 0 {
		return resource.Offer{For: b.Queue.String()}
	}
	var scopes []scope
	if n := len(c.Marked); n > 0 {
		name, shown := text.Count(n, "marked message"), slice.Set(c.Shown)
		if hidden := slice.Count(c.Marked, func(row int) bool { return !shown[row] }); hidden > 0 {
			name += " (" + text.Number(hidden) + " not in this list)"
		}
		scopes = append(scopes, scope{name: name, rows: c.Marked, byMark: true})
	}
	switch shown, selected := b.shown(c), b.only(c.Row); {
	case len(c.Shown) == 0:
	case c.OnGroups:
		scopes = append(scopes, shown)
	case c.Filter != "":
		scopes = append(scopes, shown, selected)
	default:
		scopes = append(scopes, selected, shown)
	}
	offer := resource.Offer{For: scopes[0].name, Links: b.actions(scopes[0])}
	for _, other := range scopes[1:] {
		offer.Links = append(offer.Links, resource.Link{
			Label: "for " + other.brief + "…", Help: "Actions for " + other.name, Choices: b.actions(other),
		})
	}
	if c.OnGroups && c.Group != nil && c.Group.Where != "" {
		offer.Copy = func() (string, string, error) { return "the group's expression", c.Group.Where, nil }
	} else if !c.OnGroups && len(c.Shown) > 0 {
		offer.Copy = b.copier(c.Row)
		offer.Links = append(offer.Links, b.editLink(c.Row),
			resource.Link{Key: resource.Open, Label: "open", Report: func() *resource.Report { return b.full(c.Row) }})
	}
	return offer
}

func (b *browser) only(row int) scope {
	number := fmt.Sprint("#", b.Messages[row].Position)
	return scope{name: "message " + number, brief: number + " only", rows: []int{row}, byMark: true}
}

// shown is the group and the filter together. What no expression can say is said by marks.
func (b *browser) shown(c resource.Choice) scope {
	where, words, _ := b.parse(c.Filter)
	s := scope{rows: c.Shown, name: "all of " + b.Queue.String(), brief: "the whole queue"}
	if c.Group != nil {
		s.where, s.name, s.brief = c.Group.Where, "the group "+text.JoinWith(" ", c.Group.Values...).String(), "the group"
	}
	if where != nil || words != nil {
		s.brief = "all that match"
	}
	switch {
	case words != nil, c.Group != nil && s.where == "":
		s.where, s.name, s.byMark = "", "the "+text.Count(len(c.Shown), "message")+" shown", true
		return s
	case where != nil && c.Group != nil:
		s.where, s.name = "("+s.where+") && ("+c.Filter+")", s.name+", where "+c.Filter
	case where != nil:
		s.where, s.name = c.Filter, "those where "+c.Filter
	}
	// An action judges whole bodies, of which the list may have only the start.
	if b.Whole() && (s.where == "" || !slices.ContainsFunc(b.Messages, (*inspect.Message).Cut)) {
		s.name += " (" + text.Count(len(s.rows), "message") + ")"
	} else {
		s.name += " (" + text.Number(len(s.rows)) + " seen, and any others)"
	}
	return s
}

// full is one message on a screen of its own.
func (b *browser) full(row int) *resource.Report {
	r, only := new(*b.details(row)), b.only(row)
	r.Offer = &resource.Offer{For: only.name, Links: append(b.actions(only), b.editLink(row)), Copy: b.copier(row)}
	return r
}

func (b *browser) actions(s scope) []resource.Link {
	const canaries = 5
	file, canary := savefile.Suggest(b.Queue.Name, b.now), min(canaries, max(len(s.rows)/2, 1))
	trial := fmt.Sprintf("Send %d first, and the rest only if none dies again", canary)
	if len(s.rows) == 1 { // it is there all the same, so that the rows below keep their places
		trial = "Send it, and say whether it dies again"
	}
	links := []resource.Link{
		b.link(s, "replay", "Send back to the queue in which each died", "replay"),
		b.link(s, "replay with a canary", trial, "replay", "canary", strconv.Itoa(canary)),
	}
	save := b.link(s, "save", "Write to a file, and leave in the queue", "save", "file", file)
	save.Ask = true
	return append(links, save,
		b.link(s, "move", "Move to another queue", "move"),
		b.link(s, "save and discard", "Write to a file, then remove from the queue", "purge", "save", file),
		b.link(s, "discard", "Remove from the queue for good", "purge"))
}

func (b *browser) link(s scope, label, help, action string, more ...string) resource.Link {
	pairs := append([]string{"queue", b.Queue.Name, "vhost", b.Queue.Vhost, "where", s.where}, more...)
	link := resource.Link{Label: label, Help: help}
	if entry, _ := catalogue.Find(action); entry.Unavailable != nil {
		link.Unavailable = entry.Unavailable(b.snapshot, resource.QueueRef(b.Queue))
	}
	hasOrigin := func(row int) bool { return b.summaries[row].Origin != "" }
	if action == "replay" && (s.byMark || b.Whole()) && !slices.ContainsFunc(s.rows, hasOrigin) {
		link.Unavailable = cmp.Or(link.Unavailable, "no origin is known")
	}
	for _, row := range s.rows {
		switch m := b.Messages[row]; {
		case !s.byMark:
		case m.Mark == "": // with no mark at all, the action would take the whole queue
			link.Unavailable = fmt.Sprintf("#%d could not be read, so it cannot be found again", m.Position)
		default:
			pairs = append(pairs, "mark", m.Mark)
		}
	}
	link.Request = command.Request(action, pairs...)
	return link
}

func (b *browser) copier(row int) func() (string, string, error) {
	const most = 64 << 10 // terminals drop a longer sequence without a word
	return func() (string, string, error) {
		d := b.viewer.Document(b.Messages[row], b.now)
		name, body := fmt.Sprint("the body of #", d.Position), d.Body
		if d.Encoding == "base64" && d.Decoded != nil {
			if name += ", decoded"; json.Unmarshal(d.Decoded, &body) != nil { // it is no mere text
				body = string(d.Decoded)
			}
		} else if d.Encoding == "base64" {
			name += ", as base64"
		}
		switch {
		case d.Encoding == "hidden":
			return "", "", errors.New("nothing was copied: " + text.LowerFirst(d.Note))
		case d.Truncated || len(body) > most:
			return "", "", fmt.Errorf("#%d is too long for a clipboard; save it to a file", d.Position)
		case d.Masked:
			name += ", with its masks"
		}
		return name, body, nil
	}
}
