// Package lab runs real RabbitMQ nodes on loopback, without root or
// containers, for the demo, tests and benchmarks.
//
// Everything known about a cluster is in its folder, so any process can attach
// to a cluster that another one started.
package lab

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// ErrNotFound is wrapped by errors about a cluster or node that the lab lacks.
// A request that can never work is plan.ErrBadInput.
var ErrNotFound = errors.New("not in the lab")

// Progress receives one sentence as each slow step begins. It may be nil, and
// may be called from several goroutines.
type Progress func(string)

func (p Progress) Say(format string, args ...any) {
	if p != nil {
		p(fmt.Sprintf(format, args...))
	}
}

// Lab is a folder of named clusters.
type Lab struct {
	Dir      string
	Progress Progress
}

// Open returns the lab in dir. An empty dir means $WARREN_LAB_DIR or, failing
// that, "lab" in CacheDir.
func Open(dir string) (*Lab, error) {
	if dir = cmp.Or(dir, os.Getenv("WARREN_LAB_DIR")); dir == "" {
		cache, err := CacheDir()
		if err != nil {
			return nil, err
		}
		dir = filepath.Join(cache, "lab")
	}
	dir, err := filepath.Abs(dir)
	return &Lab{Dir: dir}, err
}

func (l *Lab) Cluster(name string) (*Cluster, error) {
	if !validName.MatchString(name) {
		return nil, fmt.Errorf("cluster %q is %w", name, ErrNotFound)
	}
	c := &Cluster{Dir: filepath.Join(l.Dir, name), lab: l}
	st, err := readState(c.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cluster %q is %w", name, ErrNotFound)
	}
	if err != nil {
		return nil, err
	}
	c.Spec, c.basePort = st.Spec, st.BasePort
	c.growTo(len(st.Releases))
	return c, nil
}

// Clusters attaches to every cluster, in order of name.
func (l *Lab) Clusters() ([]*Cluster, error) {
	entries, err := os.ReadDir(l.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var clusters []*Cluster
	for _, entry := range entries {
		switch c, err := l.Cluster(entry.Name()); {
		case !entry.IsDir(), errors.Is(err, ErrNotFound):
		case err != nil:
			return nil, err
		default:
			clusters = append(clusters, c)
		}
	}
	return clusters, nil
}

// Select returns the nodes that names name, each once. A name is a cluster's, for
// all its nodes, or any unambiguous part of a node's.
func (l *Lab) Select(names ...string) ([]*Node, error) {
	clusters, err := l.Clusters()
	if err != nil {
		return nil, err
	}
	var selected []*Node
	for _, name := range names {
		nodes, err := named(clusters, name)
		if err != nil {
			return nil, err
		}
		for _, n := range nodes {
			if !slices.Contains(selected, n) {
				selected = append(selected, n)
			}
		}
	}
	return selected, nil
}

func named(clusters []*Cluster, name string) ([]*Node, error) {
	if name == "" {
		return nil, plan.BadInput("a cluster or node cannot have an empty name")
	}
	var nodes []*Node
	for _, c := range clusters {
		if c.Name == name {
			return c.Nodes, nil
		}
		nodes = append(nodes, c.Nodes...)
	}
	if i := slices.IndexFunc(nodes, func(n *Node) bool { return n.Name == name || n.ShortName() == name }); i >= 0 {
		return nodes[i : i+1], nil
	}
	nodes = slices.DeleteFunc(nodes, func(n *Node) bool { return !strings.Contains(n.Name, name) })
	switch len(nodes) {
	case 0:
		return nil, fmt.Errorf("cluster or node %q is %w", name, ErrNotFound)
	case 1:
		return nodes, nil
	}
	names := slice.Map(nodes, func(n *Node) string { return n.Name })
	return nil, plan.BadInput("%q matches %s: name one of them", name, strings.Join(names, ", "))
}
