//go:build long

package e2e

import (
	"testing"
)

func TestIncidentsOfAWholeCluster(t *testing.T) {
	t.Parallel()
	for _, in := range incidents {
		if in.alone != nil {
			t.Run(in.name, func(t *testing.T) {
				t.Parallel()
				in.play(t, in.alone(t), sharedStatus())
			})
		}
	}
}
