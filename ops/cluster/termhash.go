package cluster

import (
	"encoding/binary"
	"math"
)

// termHash is Erlang's phash2, which is the same on every machine and release, as it stands part of the way
// through a term. Each method takes in the next piece, in the order in which the term is written.
type termHash uint32

// golden is the seed of Bob Jenkins's mixing function. Each kind of piece uses its own multiple of it.
const golden = 0x9e3779b9

func mix(a, b, c uint32) (uint32, uint32, uint32) {
	for _, shift := range [3][3]int{{13, 8, 13}, {12, 16, 5}, {3, 10, 15}} {
		a = (a - b - c) ^ c>>shift[0]
		b = (b - c - a) ^ a<<shift[1]
		c = (c - a - b) ^ b>>shift[2]
	}
	return a, b, c
}

func (h termHash) words(kind, x, y uint32) termHash {
	_, _, c := mix(kind*golden+x, kind*golden+y, uint32(h))
	return termHash(c)
}

func (h termHash) tuple(size uint32) termHash { return h.words(9, size, 0) }

// end closes a list.
func (h termHash) end() termHash { return h.words(2, 2, 0) }

func (h termHash) atom(name string) termHash {
	var x uint32
	for _, c := range []byte(name) {
		x = x<<4 + uint32(c)
		top := x & 0xf0000000
		x ^= top>>24 ^ top
	}
	return h.words(3, x, 0)
}

func (h termHash) integer(n int64) termHash {
	const small = 1 << 27
	switch {
	case n >= small:
		return h.words(11, uint32(n), uint32(n>>32))
	case n < -small:
		return h.words(10, uint32(-n), uint32(uint64(-n)>>32))
	case n < 0:
		h = h.words(1, uint32(-n), 0)
	}
	return h.words(1, uint32(n), 0)
}

func (h termHash) float(f float64) termHash {
	var bits uint64
	if f != 0 { // both zeros are one
		bits = math.Float64bits(f)
	}
	return h.words(12, uint32(bits>>32), uint32(bits))
}

func (h termHash) binary(text string) termHash {
	const kind = 13 * golden & math.MaxUint32
	a, b, c := uint32(golden), uint32(golden), kind+uint32(h)
	if text == "" {
		return termHash(c)
	}
	word := binary.LittleEndian.Uint32
	rest := []byte(text)
	for ; len(rest) >= 12; rest = rest[12:] {
		a, b, c = mix(a+word(rest), b+word(rest[4:]), c+word(rest[8:]))
	}
	var last [12]byte
	copy(last[:], rest)
	_, _, c = mix(a+word(last[:]), b+word(last[4:]), c+uint32(len(text))+word(last[8:])<<8)
	return termHash(c)
}
