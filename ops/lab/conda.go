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
)

// errNoConda means that a package is not cached and nothing can install it.
var errNoConda = errors.New("none of micromamba, mamba and conda is on PATH")

// CacheDir is where packages are installed: $WARREN_CACHE_DIR, or "warren" in
// the user's cache folder.
func CacheDir() (string, error) {
	if dir := os.Getenv("WARREN_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w: set WARREN_CACHE_DIR to a folder for the lab", err)
	}
	return filepath.Join(dir, "warren"), nil
}

var validPackage = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*(=[0-9][0-9a-z.]*)?$`)

// Install puts conda-forge packages, each NAME or NAME=VERSION, into one
// environment in CacheDir unless they are there already, and returns its
// prefix. Programs are in the prefix's bin. Concurrent callers share one install.
func Install(ctx context.Context, progress Progress, packages ...string) (prefix string, err error) {
	if len(packages) == 0 {
		return "", invalid("no package to install")
	}
	for _, p := range packages {
		if !validPackage.MatchString(p) {
			return "", invalid("package %q is neither NAME nor NAME=VERSION", p)
		}
	}
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	prefix = filepath.Join(cache, "conda", strings.ReplaceAll(strings.Join(packages, "_"), "=", "-"))
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return "", err
	}
	unlock, err := lockFile(ctx, prefix+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()

	// An environment cannot be moved into place, since its files hold its own
	// path, so a marker tells a finished one from an interrupted one.
	marker := filepath.Join(prefix, ".warren-installed")
	if exists(marker) {
		return prefix, nil
	}
	if err := createEnvironment(ctx, progress, prefix, packages); err != nil {
		return "", fmt.Errorf("install %s from conda-forge: %w", strings.Join(packages, ", "), err)
	}
	return prefix, os.WriteFile(marker, nil, 0o644)
}

func createEnvironment(ctx context.Context, progress Progress, prefix string, packages []string) error {
	installer, err := findInstaller()
	if err != nil {
		return err
	}
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	progress.Say("Installing %s from conda-forge (first use only)", strings.Join(packages, ", "))
	args := append([]string{"create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, packages...)
	if out, err := exec.CommandContext(ctx, installer, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s (%w) said: %s", filepath.Base(installer), err, strings.Join(strings.Fields(lastLines(string(out), 3)), " "))
	}
	return nil
}

func findInstaller() (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errNoConda
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
