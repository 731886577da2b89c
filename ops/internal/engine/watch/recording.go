package watch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

const (
	recordingVersion = 1
	maxRecordingSize = 512 << 20
)

type recording struct {
	Version  int               `json:"warren_snapshot"`
	Snapshot *cluster.Snapshot `json:"cluster"`
}

// EncodeRecording gives the file for a Snapshot, without its secrets.
func EncodeRecording(s *cluster.Snapshot) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(recording{recordingVersion, s})
	return text.ShownJSON(encoded.Bytes()), err
}

func ReadRecording(r io.Reader) (*cluster.Snapshot, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxRecordingSize+1))
	if len(data) > maxRecordingSize {
		return nil, fmt.Errorf("it is larger than the limit of %s; save one vhost with `warren snapshot --vhost`",
			text.Bytes(maxRecordingSize))
	}
	var saved recording
	if err == nil {
		data, err = text.Decode(data)
	}
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	switch {
	case saved.Version > recordingVersion:
		return nil, fmt.Errorf("it has snapshot format %d, and this warren reads up to %d; upgrade warren",
			saved.Version, recordingVersion)
	case err != nil:
		return nil, fmt.Errorf("it is not a whole snapshot (%w); save it again with `warren snapshot`", err)
	case saved.Version == 0 || saved.Snapshot == nil:
		return nil, errors.New("it is not a snapshot; save one with `warren snapshot`, " +
			"or give a definitions export to `warren audit FILE`")
	}
	Complete(saved.Snapshot)
	return saved.Snapshot, nil
}

// Complete gives a Snapshot that was stored what follows from the rest of it.
func Complete(s *cluster.Snapshot) {
	for part, reading := range s.Readings {
		reading.At, reading.Aside = reading.At.Local(), !slices.Contains(Always, part)
		s.Readings[part] = reading
	}
	s.Sort()
	s.Stored = true
	s.Rates = make(map[cluster.QueueID]cluster.Rates, len(s.Details))
	for i := range s.Queues {
		if q := &s.Queues[i]; q.Consumers.Known {
			s.Rates[q.QueueID] = cluster.Rates{Consumers: q.Consumers}
		}
	}
	for _, d := range s.Details {
		rates := cluster.Rates{In: d.Flow.Publish.Rate, Out: d.Flow.Deliver.Rate, Consumers: d.ConsumerCount}
		s.Rates[d.QueueID] = rates.Settled(s, d.QueueID)
	}
}
