package journal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/warren/warren/ops/text"
)

// A run's file holds no secret that can be read, but a step may need one: an argument
// of a queue that it has deleted and must declare again. So a line that redaction changes
// also carries its true form, encrypted with a key that is kept outside the folder of runs.

const keySize = 32

func (j *Journal) keyPath() string { return filepath.Join(j.dir, "journal.key") }

// encode gives the line as it is stored, and whether that has a seal.
func (j *Journal) encode(l entry) (stored []byte, sealed bool, err error) {
	whole, err := json.Marshal(l)
	if err != nil {
		return nil, false, err
	}
	stored = text.RedactJSON(whole)
	if onlyRead := l.Plan == nil && (l.Event == nil || l.Event.Data == nil); onlyRead || bytes.Equal(stored, whole) {
		return stored, false, nil
	}
	if err := j.makeKey(); err != nil {
		return nil, false, err
	}
	aead, err := j.cipher()
	if err != nil {
		return nil, false, err
	}
	seal, err := json.Marshal(entry{Sealed: aead.Seal(nil, nil, whole, nil)})
	return append(append(stored[:len(stored)-1], ','), seal[1:]...), true, err
}

// unseal puts the true form of a line in its place.
func (j *Journal) unseal(l *entry) error {
	aead, err := j.cipher()
	if err != nil {
		return err
	}
	whole, err := aead.Open(nil, nil, l.Sealed, nil)
	if err != nil {
		return fmt.Errorf("%s is not the key that it was written with", j.keyPath())
	}
	*l = entry{}
	return json.Unmarshal(whole, l)
}

func (j *Journal) cipher() (cipher.AEAD, error) {
	key, err := os.ReadFile(j.keyPath())
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged", j.keyPath())
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// makeKey links a whole key into place, so that of two warrens only one makes it.
func (j *Journal) makeKey() error {
	if _, err := os.Stat(j.keyPath()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.CreateTemp(j.dir, "key")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // it never fails
	_, err = file.Write(key)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), j.keyPath()); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(j.dir)
}
