// Package inflate undoes the compression of a body, within a limit.
package inflate

import (
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
)

// Most is the largest limit that Undo takes. No window or block that a body asks for may be larger.
const Most = 32 << 20

var (
	ErrTooLarge = errors.New("it inflates beyond the limit")
	ErrDamaged  = errors.New("it is damaged")
)

// Method is a kind of compression, or "" for none that is known.
type Method string

const (
	Gzip    Method = "gzip"
	Deflate Method = "deflate" // with zlib's wrapping or without
	Zstd    Method = "zstd"
	Brotli  Method = "brotli"
	Bzip2   Method = "bzip2"
	XZ      Method = "xz"
	LZMA    Method = "lzma"
	LZ4     Method = "lz4"
	Snappy  Method = "snappy"
	Zip     Method = "zip"
)

var names = map[string]Method{
	"gzip": Deflate, // kombu's application/x-gzip is zlib, and true gzip is known by its start
	"zlib": Deflate, "deflate": Deflate, "zstd": Zstd, "zstandard": Zstd, "br": Brotli, "brotli": Brotli,
	"bz2": Bzip2, "bzip": Bzip2, "bzip2": Bzip2, "xz": XZ, "lzma": LZMA, "lz4": LZ4, "snappy": Snappy, "zip": Zip,
}

// Named takes a content encoding such as gzip, or a type such as kombu's application/x-bz2.
func Named(name string) Method {
	return names[strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(name), "application/"), "x-")]
}

const snappyStream = "\xff\x06\x00\x00sNaPpY"

var starts = []struct {
	with   string
	method Method
}{
	{"\x1f\x8b\x08", Gzip}, {"\x28\xb5\x2f\xfd", Zstd}, {"\xfd7zXZ\x00", XZ}, {"\x04\x22\x4d\x18", LZ4},
	{snappyStream, Snappy}, {"\x78\x01", Deflate}, {"\x78\x9c", Deflate}, {"\x78\xda", Deflate}, {"BZh", Bzip2},
}

// Sniff tells a compression by the first bytes of a body.
func Sniff(body []byte) Method {
	for _, start := range starts {
		if bytes.HasPrefix(body, []byte(start.with)) {
			return start.method
		}
	}
	return ""
}

// Undo gives at most limit bytes. With an error they are those that could be read.
func (m Method) Undo(body []byte, limit int) ([]byte, error) {
	r, err := m.open(body)
	if closer, ok := r.(io.Closer); ok && err == nil {
		defer closer.Close()
	}
	var out []byte
	if err == nil {
		out, err = io.ReadAll(io.LimitReader(r, int64(limit)+1))
	}
	switch {
	case len(out) > limit:
		return out[:limit], ErrTooLarge
	case errors.Is(err, ErrTooLarge), errors.Is(err, zstd.ErrWindowSizeExceeded),
		errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return out, ErrTooLarge
	case err != nil:
		return out, ErrDamaged
	}
	return out, nil
}

func (m Method) open(body []byte) (io.Reader, error) {
	r := bytes.NewReader(body)
	switch m {
	case Gzip:
		return gzip.NewReader(r)
	case Deflate:
		if wrapped, err := zlib.NewReader(bytes.NewReader(body)); err == nil {
			return wrapped, nil
		}
		return flate.NewReader(r), nil
	case Zstd:
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(Most))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case Brotli:
		return brotli.NewReader(r), nil
	case Bzip2:
		return bzip2.NewReader(r), nil
	case XZ: // its dictionary, like LZMA's, grows only with what is read
		return xz.NewReader(r)
	case LZMA:
		return lzma.NewReader(r)
	case LZ4:
		return lz4.NewReader(r), nil
	case Snappy:
		return openSnappy(body)
	case Zip:
		archive, err := zip.NewReader(r, r.Size())
		if err == nil && len(archive.File) == 1 {
			return archive.File[0].Open()
		}
	}
	return nil, ErrDamaged
}

func openSnappy(body []byte) (io.Reader, error) {
	if bytes.HasPrefix(body, []byte(snappyStream)) {
		return snappy.NewReader(bytes.NewReader(body)), nil
	}
	if size, err := snappy.DecodedLen(body); err == nil && size > Most {
		return nil, ErrTooLarge
	}
	block, err := snappy.Decode(nil, body)
	return bytes.NewReader(block), err
}
