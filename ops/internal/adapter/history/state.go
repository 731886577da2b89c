package history

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// The state log holds a Snapshot's JSON, less its figures. Each field is a section with one line for each of its
// items, and a record has the sections that changed:
//
//	@queues          the section begins anew
//	=0 4711          so many lines of the section as it was, from the first
//	{"vhost":"/",…}  a new line
const (
	beginSection = '@'
	keepLines    = '='
)

// state is what the sections are of. The verdicts are many and change one by one, so they have their own.
type state struct {
	cluster.Snapshot
	Verdicts []cluster.Verdict `json:"verdicts"`
}

// sections gives the fields of a state by their names in JSON.
func (s *state) sections() map[string]reflect.Value {
	fields, whole := map[string]reflect.Value{}, reflect.ValueOf(s).Elem()
	for _, field := range reflect.VisibleFields(whole.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = whole.FieldByIndex(field.Index)
		}
	}
	return fields
}

// stateWriter remembers of each line only its hash, so that a large cluster costs little memory.
type stateWriter struct {
	*logWriter
	seed   maphash.Seed
	hashes map[string][]uint64
	// before and findings tell what has not changed, since nothing changes a Snapshot.
	before   *state
	findings *cluster.Findings
}

func (w *stateWriter) write(s *cluster.Snapshot) {
	next := &state{Snapshot: *s}
	next.TakenAt, next.Timeline, next.Overview.Traffic.History = time.Time{}, nil, nil
	next.Nodes = slice.Map(s.Nodes, func(n cluster.Node) cluster.Node {
		n.MemoryTrend, n.DiskTrend = nil, nil
		return n
	})
	if w.before == nil {
		w.before, w.seed, w.hashes = &state{}, maphash.MakeSeed(), map[string][]uint64{}
	}
	if s.Findings == w.findings {
		next.Findings, next.Verdicts = w.before.Findings, w.before.Verdicts
	} else if s.Findings != nil {
		next.Findings = &cluster.Findings{Risks: s.Findings.Risks, Unexamined: s.Findings.Unexamined}
		next.Verdicts = s.Findings.Verdicts.Sorted()
	}
	w.pass(next.Queues)
	before, fields := w.before.sections(), next.sections()
	for _, name := range slice.Keys(fields) {
		if !shared(fields[name], before[name]) {
			w.section(name, fields[name])
		}
	}
	w.before, w.findings = next, s.Findings
}

// pass lets go of the queues that were written, if newer ones differ only in their counts.
func (w *stateWriter) pass(queues []cluster.Queue) {
	if w.before != nil && !shared(reflect.ValueOf(queues), reflect.ValueOf(w.before.Queues)) &&
		slices.EqualFunc(queues, w.before.Queues, cluster.Queue.SameShape) {
		w.before.Queues = queues
	}
}

func shared(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Slice, reflect.Map:
		return a.Len() == b.Len() && (a.Len() == 0 || a.Pointer() == b.Pointer())
	case reflect.Pointer:
		return a.Pointer() == b.Pointer()
	}
	return false
}

func (w *stateWriter) section(name string, field reflect.Value) {
	old := w.hashes[name]
	places := make(map[uint64]int, len(old))
	for i, hash := range old {
		places[hash] = i
	}
	var hashes []uint64
	from, kept, begun := 0, 0, false
	flush := func() {
		if !begun {
			w.add(fmt.Appendf(nil, "%c%s\n", beginSection, name))
		}
		if kept > 0 {
			w.add(fmt.Appendf(nil, "%c%d %d\n", keepLines, from, kept))
		}
		kept, begun = 0, true
	}
	eachItem(field, func(item any) {
		line := encodeLine(item)
		hash := maphash.Bytes(w.seed, line)
		hashes = append(hashes, hash)
		switch at, known := places[hash]; {
		case from+kept < len(old) && old[from+kept] == hash:
			kept++
		case known:
			flush()
			from, kept = at, 1
		default:
			flush()
			w.add(line)
		}
	})
	if !slices.Equal(hashes, old) {
		flush()
	}
	w.hashes[name] = hashes
}

// eachItem gives the elements of a slice, the entries of a map as maps of one, or else the value itself.
func eachItem(field reflect.Value, visit func(any)) {
	switch field.Kind() {
	case reflect.Slice:
		for i := range field.Len() {
			item := field.Index(i).Interface()
			if q, ok := item.(cluster.Queue); ok {
				item = shape{Queue: &q}
			}
			visit(item)
		}
	case reflect.Map:
		keys := field.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			visit(map[string]any{key.String(): field.MapIndex(key).Interface()})
		}
	default:
		visit(field.Interface())
	}
}

// shape hides a queue's counts, which are in the log of figures.
type shape struct {
	*cluster.Queue
	Messages  bool `json:"messages,omitzero"`
	Ready     bool `json:"ready,omitzero"`
	Unacked   bool `json:"unacked,omitzero"`
	Consumers bool `json:"consumers,omitzero"`
	Trend     bool `json:"trend,omitzero"`
}

// encodeLine is the one way into a log for anything but figures, and takes the secrets out.
func encodeLine(item any) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(item) != nil { // a figure that is not a number
		return []byte("null\n")
	}
	return text.RedactJSON(line.Bytes())
}

// readState gives the Snapshot of a log's last record.
func readState(log logReader) (*cluster.Snapshot, error) {
	lines := map[string][][]byte{}
	err := log.each(func(_ int64, record []byte) error {
		var name string
		var old [][]byte
		for line := range bytes.Lines(record) {
			switch line[0] {
			case beginSection:
				name = string(bytes.TrimSpace(line[1:]))
				old, lines[name] = lines[name], make([][]byte, 0, len(lines[name]))
			case keepLines:
				var from, kept uint32
				if _, err := fmt.Sscan(string(line[1:]), &from, &kept); err != nil || int(from)+int(kept) > len(old) {
					return errDamaged
				}
				lines[name] = append(lines[name], old[from:from+kept]...)
			default:
				lines[name] = append(lines[name], line)
			}
		}
		return nil
	})
	var s state
	for name, field := range s.sections() {
		items := lines[name]
		if field.Kind() == reflect.Slice && len(items) > 0 {
			field.Set(reflect.MakeSlice(field.Type(), len(items), len(items)))
		}
		for i := 0; i < len(items) && err == nil; i++ {
			into := field // each entry adds to a map
			if field.Kind() == reflect.Slice {
				into = field.Index(i)
			}
			err = json.Unmarshal(items[i], into.Addr().Interface())
		}
	}
	if s.Findings != nil {
		s.Findings.Verdicts = make(cluster.Verdicts, len(s.Verdicts))
		for _, verdict := range s.Verdicts {
			s.Findings.Verdicts[verdict.Queue] = verdict
		}
	}
	s.TakenAt = time.UnixMilli(log.last())
	return &s.Snapshot, err
}
