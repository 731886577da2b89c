package history

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// The log of figures holds what changes at every reading, apart from the state so that a chart need not unpack that.
// A record is varints: which kinds are stale; the subjects that are new; and for those whose figures changed, the
// steps between their numbers, and then the differences, one column after the other.

type subjectKind uint8

const (
	ofQueue   subjectKind = iota // messages, unacknowledged, and those that are neither that nor ready
	ofNode                       // memory used, disk free
	ofTraffic                    // in, out
)

// subject is what some figures are of. A queue that was always empty has none.
type subject struct {
	kind subjectKind
	id   cluster.QueueID
}

type row [3]int64

const unknown = -1

func stored(figure cluster.Opt[int64]) int64 { return max(figure.Or(unknown), unknown) }

func restored(value int64) cluster.Opt[int64] {
	return cluster.Opt[int64]{Value: max(value, 0), Known: value != unknown}
}

// figures are those of one moment.
type figures struct {
	subjects []subject
	numbers  map[subject]int
	rows     []row
	// stale has a bit for each kind whose figures are left from an earlier reading.
	stale int64
	// only, if set, are the subjects that can be looked up. A chart of one queue need not index them all.
	only map[subject]bool
}

func newFigures(only map[subject]bool) *figures {
	return &figures{numbers: map[subject]int{}, only: only}
}

func (f *figures) fresh(kind subjectKind) bool { return f.stale&(1<<kind) == 0 }

func (f *figures) row(s subject) row {
	if number, ok := f.numbers[s]; ok {
		return f.rows[number]
	} else if s.kind == ofQueue {
		return row{}
	}
	return row{unknown, unknown}
}

// place is where a measure is among the figures.
func place(m cluster.Measure) (s subject, column int) {
	s = subject{ofQueue, m.Of}
	switch m.Kind {
	case cluster.MemoryUsed, cluster.DiskFree:
		s.kind = ofNode
	case cluster.TrafficIn, cluster.TrafficOut:
		s.kind = ofTraffic
	}
	if m.Kind == cluster.DiskFree || m.Kind == cluster.TrafficOut {
		column = 1
	}
	return s, column
}

// measure is unknown while it is stale, so that a chart has a gap there.
func (f *figures) measure(m cluster.Measure) cluster.Opt[int64] {
	s, column := place(m)
	if !f.fresh(s.kind) {
		return cluster.Opt[int64]{}
	}
	return restored(f.row(s)[column])
}

// count gives a queue its counts.
func (f *figures) count(q *cluster.Queue) {
	r := f.row(subject{ofQueue, q.QueueID})
	q.Messages, q.Unacked, q.Ready = restored(r[0]), restored(r[1]), restored(r[0]-r[1]-r[2])
}

// figuresWriter remembers of each subject only its hash, so that a large cluster costs little memory.
type figuresWriter struct {
	*logWriter
	seed    maphash.Seed
	numbers map[uint64]int32
	rows    []row
	// others are the numbers of the subjects that are no queues.
	others []int32
}

func (w *figuresWriter) write(s *cluster.Snapshot) {
	if w.numbers == nil {
		w.seed, w.numbers = maphash.MakeSeed(), map[uint64]int32{}
	}
	known, next := len(w.rows), make([]row, len(w.rows))
	for _, number := range w.others { // for a node that has left
		next[number] = row{unknown, unknown}
	}
	var entering []byte
	set := func(of subject, r row) {
		hash := maphash.Comparable(w.seed, of)
		if number, ok := w.numbers[hash]; ok {
			next[number] = r
			return
		} else if of.kind != ofQueue {
			w.others = append(w.others, int32(len(next)))
		} else if r == (row{}) {
			return
		}
		w.numbers[hash], w.rows, next = int32(len(next)), append(w.rows, row{}), append(next, r)
		vhost, name := text.Redact(of.id.Vhost), text.Redact(of.id.Name)
		entering = append(appendNumbers(entering, int64(of.kind), int64(len(vhost)), int64(len(name))), vhost+name...)
	}
	for i := range s.Queues {
		q := &s.Queues[i]
		messages, unacked := stored(q.Messages), stored(q.Unacked)
		set(subject{ofQueue, q.QueueID}, row{messages, unacked, messages - unacked - stored(q.Ready)})
	}
	for _, n := range s.Nodes {
		set(subject{ofNode, cluster.QueueID{Name: n.Name}}, row{stored(n.MemoryUsed), stored(n.DiskFree)})
	}
	whole := func(rate cluster.Opt[float64]) int64 { return max(int64(math.Ceil(rate.Or(unknown))), unknown) }
	set(subject{kind: ofTraffic}, row{whole(s.Overview.Traffic.In), whole(s.Overview.Traffic.Out)})

	var stale int64
	for kind, part := range []cluster.Part{cluster.PartBacklog, cluster.PartNodes, cluster.PartTraffic} {
		if !s.Has(part) || s.Readings[part].Overdue(s.TakenAt) {
			stale |= 1 << kind
		}
	}
	record := append(appendNumbers(nil, stale, int64(len(next)-known)), entering...)
	w.add(appendChanges(record, w.rows, next))
	w.rows = next
}

func appendNumbers(record []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		record = binary.AppendVarint(record, n)
	}
	return record
}

func appendChanges(record []byte, before, after []row) []byte {
	var changed []int
	for i := range after {
		if after[i] != before[i] {
			changed = append(changed, i)
		}
	}
	record, previous := appendNumbers(record, int64(len(changed))), 0
	for _, i := range changed {
		record, previous = appendNumbers(record, int64(i-previous)), i
	}
	for column := range len(row{}) {
		for _, i := range changed {
			record = appendNumbers(record, after[i][column]-before[i][column])
		}
	}
	return record
}

// apply moves the figures on by one record.
func (f *figures) apply(record []byte) (err error) {
	number := func() int64 {
		n, size := binary.Varint(record)
		if size <= 0 {
			err = errDamaged
			return 0
		}
		record = record[size:]
		return n
	}
	upTo := func(most int) int {
		if n := number(); n >= 0 && n <= int64(most) {
			return int(n)
		}
		err = errDamaged
		return 0
	}
	f.stale = number()
	entering := upTo(len(record))
	f.rows = slices.Grow(f.rows, entering)
	for range entering {
		kind, vhost, name := upTo(int(ofTraffic)), upTo(len(record)), upTo(len(record))
		if vhost+name > len(record) {
			return errDamaged
		}
		of := subject{subjectKind(kind), cluster.QueueID{
			Vhost: string(record[:vhost]), Name: string(record[vhost : vhost+name]),
		}}
		if f.only == nil || f.only[of] {
			f.numbers[of], f.subjects = len(f.rows), append(f.subjects, of)
		}
		f.rows, record = append(f.rows, row{}), record[vhost+name:]
	}
	changed, at := make([]int, upTo(len(f.rows))), 0
	for i := range changed {
		at += upTo(len(f.rows) - 1 - at)
		changed[i] = at
	}
	for column := range len(row{}) {
		for _, i := range changed {
			if len(record) > 0 && record[0] < 0x80 { // most are of one byte, and a chart of two days has millions
				f.rows[i][column], record = f.rows[i][column]+(int64(record[0]>>1)^-int64(record[0]&1)), record[1:]
			} else {
				f.rows[i][column] += number()
			}
		}
	}
	return err
}
