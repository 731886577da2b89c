package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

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

// cached gives a folder in CacheDir. Unless that holds marker, it is removed and one caller at a time creates it.
func cached(ctx context.Context, name, marker string, create func(dir string) error) (string, error) {
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	unlock, err := lockFile(ctx, dir+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if exists(filepath.Join(dir, marker)) {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	return dir, create(dir)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
