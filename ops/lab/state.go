package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const (
	stateFile   = "cluster.json"
	stateFormat = 1
)

// state is what a process needs in order to attach to a cluster.
type state struct {
	Format   int       `json:"format"`
	Spec     Spec      `json:"spec"`
	BasePort int       `json:"base_port"`
	Releases []release `json:"releases"` // one for each node, in order
}

func readState(dir string) (state, error) {
	var st state
	path := filepath.Join(dir, stateFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return st, err
	}
	if err := json.Unmarshal(data, &st); err != nil {
		return st, fmt.Errorf("%s is damaged (%w): stop that cluster's processes and delete its folder", path, err)
	}
	if st.Format != stateFormat {
		return st, fmt.Errorf("%s has format %d and this warren reads format %d: use the warren that started the cluster",
			path, st.Format, stateFormat)
	}
	return st, nil
}

func writeState(dir string, st state) error {
	st.Format = stateFormat
	data, err := json.MarshalIndent(st, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, stateFile), data, 0o600)
}

func updateState(ctx context.Context, dir string, change func(*state) error) error {
	unlock, err := lockFile(ctx, filepath.Join(dir, "state.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	st, err := readState(dir)
	if err != nil {
		return err
	}
	if err := change(&st); err != nil {
		return err
	}
	return writeState(dir, st)
}
