package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Check is a [check] table: what `warren check` passes over, and what it adds to the risks of status.
type Check struct {
	FailOn string   `toml:"fail_on,omitempty"`
	Ignore []string `toml:"ignore,omitempty"`
	// MemoryPercent is of a node's memory watermark, and DiskPercent its disk watermark's part of the free disk:
	// either alarm goes off at 100.
	MemoryPercent Levels[int64] `toml:"memory_percent,omitempty"`
	DiskPercent   Levels[int64] `toml:"disk_percent,omitempty"`
	DiskFree      Levels[Size]  `toml:"disk_free,omitempty"`
	Queues        []QueueCheck  `toml:"queues,omitempty"`
}

// QueueCheck holds the queues whose names match to a largest backlog and a least number of consumers.
type QueueCheck struct {
	Vhost     string        `toml:"vhost,omitempty"`
	Pattern   string        `toml:"pattern"`
	Backlog   Levels[int64] `toml:"backlog,omitempty"`
	Consumers Levels[int64] `toml:"consumers,omitempty"`
}

// Levels are the bounds that a figure must keep within. Either may be left out.
type Levels[N ~int64] struct {
	Warning  *N `toml:"warning,omitempty"`
	Critical *N `toml:"critical,omitempty"`
}

// Size is a number of bytes, written as "10 GiB".
type Size int64

// decimalComma would be dropped, and make 15 GB of "1,5 GB".
var decimalComma = regexp.MustCompile(`,\d{0,2}(\D|$)`)

func (s *Size) UnmarshalText(written []byte) error {
	n, err := humanize.ParseBytes(string(written))
	if *s = Size(n); err != nil || n > math.MaxInt64 || decimalComma.Match(written) {
		return errors.New(`that is no size such as "10 GiB"`)
	}
	return nil
}

// Severities are the values of fail_on, the worst first.
var Severities = []string{string(cluster.Critical), string(cluster.Warning), string(cluster.Notice)}

func (l Levels[N]) Set() bool { return l.Warning != nil || l.Critical != nil }

// Above gives the worst level that a figure is above, if any.
func (l Levels[N]) Above(figure N) (cluster.Severity, N) {
	return l.worst(func(bound N) bool { return figure > bound })
}

// Below gives the worst level that a figure is below, if any.
func (l Levels[N]) Below(figure N) (cluster.Severity, N) {
	return l.worst(func(bound N) bool { return figure < bound })
}

func (l Levels[N]) worst(passes func(bound N) bool) (cluster.Severity, N) {
	switch {
	case l.Critical != nil && passes(*l.Critical):
		return cluster.Critical, *l.Critical
	case l.Warning != nil && passes(*l.Warning):
		return cluster.Warning, *l.Warning
	}
	return "", 0
}

// validate takes upper bounds, or else lower ones, of which none may be over most.
func (l Levels[N]) validate(name string, upper bool, most N) error {
	for _, bound := range []*N{l.Warning, l.Critical} {
		if bound != nil && *bound < 0 {
			return fmt.Errorf("%s is negative", name)
		} else if bound != nil && *bound > most {
			return fmt.Errorf("%s is over %d, at which the alarm goes off", name, most)
		} else if bound != nil && *bound == 0 && !upper {
			return fmt.Errorf("%s is the least that there must be, so 0 would never fail; write 1 or more", name)
		}
	}
	if l.Warning == nil || l.Critical == nil || upper == (*l.Warning < *l.Critical) || *l.Warning == *l.Critical {
		return nil
	}
	return fmt.Errorf("%s is critical before it is a warning; swap the two", name)
}

func (c Check) validate() error {
	if c.FailOn != "" && !slices.Contains(Severities, c.FailOn) {
		return fmt.Errorf("fail_on is %q; choose from %s", c.FailOn, text.List(Severities, 3))
	}
	errs := []error{
		c.MemoryPercent.validate("memory_percent", true, 100), c.DiskPercent.validate("disk_percent", true, 100),
		c.DiskFree.validate("disk_free", false, math.MaxInt64),
	}
	for i, q := range c.Queues {
		if err := q.validate(); err != nil {
			errs = append(errs, fmt.Errorf("entry %d of queues: %w", i+1, err))
		}
	}
	return cmp.Or(errs...)
}

func (q QueueCheck) validate() error {
	switch _, err := cluster.CompilePattern(q.Pattern); {
	case q.Pattern == "":
		return errors.New(`it has no pattern; write pattern = ".*" for every queue`)
	case err != nil:
		return err
	case !q.Backlog.Set() && !q.Consumers.Set():
		return errors.New("it checks nothing; give it a backlog or consumers, such as backlog = { warning = 1000 }")
	}
	return cmp.Or(q.Backlog.validate("backlog", true, math.MaxInt64),
		q.Consumers.validate("consumers", false, math.MaxInt64))
}

func (f *File) validateChecks() error {
	if err := f.Check.validate(); err != nil {
		return fmt.Errorf("%s, [check]: %w", f.Path, err)
	}
	for _, name := range slice.Keys(f.Contexts) {
		if err := f.Contexts[name].Check.validate(); err != nil {
			return fmt.Errorf("%s, [contexts.%s.check]: %w", f.Path, name, err)
		}
		if c := f.Contexts[name]; !c.NamesCluster() && !reflect.ValueOf(c.Check).IsZero() {
			return fmt.Errorf("%s has [contexts.%s.check], but no url for a context of that name; correct the name",
				f.Path, name)
		}
	}
	return nil
}

// under lays a context's table over the file's: its values win, and its lists come first.
func (c Check) under(own Check) Check {
	return Check{
		FailOn: cmp.Or(own.FailOn, c.FailOn), Ignore: slices.Concat(own.Ignore, c.Ignore),
		MemoryPercent: cmp.Or(own.MemoryPercent, c.MemoryPercent), DiskPercent: cmp.Or(own.DiskPercent, c.DiskPercent),
		DiskFree: cmp.Or(own.DiskFree, c.DiskFree), Queues: slices.Concat(own.Queues, c.Queues),
	}
}
