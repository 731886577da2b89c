package definitions

import (
	"flag"
	"testing"
)

// TestMain seeds the properties; -rapid.seed on the command line still wins.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "3")
	m.Run()
}
