package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/warren/warren/ops/plan"
)

// errNoConda means that a package is not cached and nothing can install it.
var errNoConda = errors.New("none of micromamba, mamba and conda is on PATH")

var validPackage = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*(=[0-9][0-9a-z.]*)?$`)

// Install puts conda-forge packages, each NAME or NAME=VERSION, into one
// environment in CacheDir unless they are there already, and returns its
// prefix. Programs are in the prefix's bin. Concurrent callers share one install.
func Install(ctx context.Context, progress Progress, packages ...string) (prefix string, err error) {
	if len(packages) == 0 {
		return "", plan.BadInput("no package to install")
	}
	for _, p := range packages {
		if !validPackage.MatchString(p) {
			return "", plan.BadInput("package %q is neither NAME nor NAME=VERSION", p)
		}
	}
	// An environment cannot be moved into place, since its files hold its own
	// path, so a marker tells a finished one from an interrupted one.
	const marker = ".warren-installed"
	name := filepath.Join("conda", strings.ReplaceAll(strings.Join(packages, "_"), "=", "-"))
	return cached(ctx, name, marker, func(prefix string) error {
		if err := createEnvironment(ctx, progress, prefix, packages); err != nil {
			return fmt.Errorf("install %s from conda-forge: %w", strings.Join(packages, ", "), err)
		}
		return os.WriteFile(filepath.Join(prefix, marker), nil, 0o644)
	})
}

func createEnvironment(ctx context.Context, progress Progress, prefix string, packages []string) error {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		installer, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		progress.Say("Installing %s from conda-forge (first use only)", strings.Join(packages, ", "))
		args := []string{"create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
		if out, err := exec.CommandContext(ctx, installer, append(args, packages...)...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s (%w) said: %s", name, err, strings.Join(strings.Fields(lastLines(string(out), 3)), " "))
		}
		return nil
	}
	return errNoConda
}
