package config

import (
	"cmp"
	"fmt"
	"time"

	"github.com/warren/warren/ops/text"
)

// History says what is recorded of each cluster. A limit that is not set stays as the cluster's history has it.
type History struct {
	// Record is false to keep the console from recording.
	Record  *bool     `toml:"record,omitempty"`
	Keep    *Duration `toml:"keep,omitempty"`
	MaxSize *Size     `toml:"max_size,omitempty"`
	// Who listens to the broker's event exchange, through a temporary queue, to say who made a change.
	Who bool `toml:"who,omitempty"`
}

// Limits gives 0 for one that is not set.
func (h History) Limits() (keep time.Duration, maxSize int64) {
	return time.Duration(*cmp.Or(h.Keep, new(Duration))), int64(*cmp.Or(h.MaxSize, new(Size)))
}

// Check refuses a limit that would keep next to nothing.
func (h History) Check() error {
	const shortest, smallest = 10 * time.Second, 16 << 10
	if h.Keep != nil && time.Duration(*h.Keep) < shortest {
		return fmt.Errorf("keep is too short to hold a history; give at least %s, or as much as 48h", shortest)
	} else if h.MaxSize != nil && *h.MaxSize < smallest {
		return fmt.Errorf("a size of %s cannot hold a history; give it with a unit, as 512MiB",
			text.Bytes(int64(*h.MaxSize)))
	}
	return nil
}

// Duration is written as "90s", "2h30m" or "7d".
type Duration time.Duration

func (d *Duration) UnmarshalText(written []byte) error {
	parsed, err := text.ParseDuration(string(written))
	*d = Duration(parsed)
	return err
}
