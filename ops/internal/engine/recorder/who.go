package recorder

import (
	"errors"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// ErrWhoReadOnly is why nobody is named in read-only mode.
var ErrWhoReadOnly = errors.New("that takes a temporary queue, which read-only mode forbids")

// listen keeps a listener for as long as this warren is the one that records.
func (r *Recorder) listen(d *cluster.Digest, status *Status) {
	status.Naming, status.Nameless = false, ""
	switch {
	case !r.settings.Who || r.writer == nil || status.Shared:
		r.stopListening()
	case r.archive.conn.Access.ReadOnly:
		status.Nameless = ErrWhoReadOnly.Error()
	case d.Reachable():
		if r.listener == nil {
			r.listener = startListener(r.archive.conn, r.watcher.Latest, r.watcher.Refresh)
		}
		status.Naming, status.Nameless = r.listener.state()
	}
}

func (r *Recorder) stopListening() {
	if r.listener != nil {
		r.listener.stop()
		r.listener = nil
	}
}

func (r *Recorder) author(it thing) string {
	if r.listener == nil || it.object == (object{}) {
		return ""
	}
	return text.Redact(r.listener.author(it.object, it.sighting))
}
