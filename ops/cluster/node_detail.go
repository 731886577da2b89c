package cluster

import (
	"cmp"
	"slices"
	"time"
)

// NodeDetail is what costs a node something to tell. Each piece is read by itself, and has its own error.
type NodeDetail struct {
	Name string `json:"name"`
	// Memory is the largest use first.
	Memory      []MemoryUse `json:"memory"`
	MemoryError string      `json:"memory_error,omitempty"`
	Connections Opt[int64]  `json:"connections"`
	// Certificates are those of the node's TLS listeners.
	Certificates      []ListenerCertificate `json:"certificates"`
	CertificatesError string                `json:"certificates_error,omitempty"`
}

// ListenerCertificate is when the first certificate of a listener's chain, or of the CAs that it trusts, ends.
type ListenerCertificate struct {
	Protocol string         `json:"protocol"`
	Port     int            `json:"port"`
	Ends     Opt[time.Time] `json:"ends"`
	CAEnds   Opt[time.Time] `json:"ca_ends"`
}

func (s *Snapshot) NodeDetail(name string) (NodeDetail, bool) {
	if i := slices.IndexFunc(s.NodeDetails, func(d NodeDetail) bool { return d.Name == name }); i >= 0 {
		return s.NodeDetails[i], true
	}
	return NodeDetail{}, false
}

// MemoryUse is one of the uses below, with its size.
type MemoryUse struct {
	Use   string `json:"use"`
	Bytes int64  `json:"bytes"`
}

// What a node uses memory for.
const (
	ForQuorumQueues  = "quorum queues"
	ForClassicQueues = "classic queues"
	ForStreams       = "streams"
	ForBinaries      = "bodies and buffers"
	ForConnections   = "connections"
	ForStatistics    = "statistics"
	ForMetadata      = "metadata"
	ForPlugins       = "plugins"
	ForOthers        = "other processes"
	ForRuntime       = "code and runtime"
	ForNothing       = "idle reserve"
)

var memoryUses = map[string]string{
	"quorum_queue_procs": ForQuorumQueues, "quorum_queue_dlx_procs": ForQuorumQueues, "quorum_ets": ForQuorumQueues,
	"queue_procs": ForClassicQueues, "queue_slave_procs": ForClassicQueues, "msg_index": ForClassicQueues,
	"stream_queue_procs": ForStreams, "stream_queue_replica_reader_procs": ForStreams,
	"stream_queue_coordinator_procs": ForStreams,

	"connection_readers": ForConnections, "connection_writers": ForConnections, "connection_channels": ForConnections,
	"connection_other": ForConnections, "binary": ForBinaries, "metrics": ForStatistics, "mgmt_db": ForStatistics,
	"mnesia": ForMetadata, "metadata_store": ForMetadata, "metadata_store_ets": ForMetadata, "plugins": ForPlugins,
	"code": ForRuntime, "atom": ForRuntime, "other_system": ForRuntime,
	"allocated_unused": ForNothing, "reserved_unallocated": ForNothing,
}

// MemoryUses sums up the broker's breakdown, the largest use first. What is no number is left out.
func MemoryUses(breakdown Table) (uses []MemoryUse) {
	sums := map[string]int64{}
	for key := range breakdown {
		if size := breakdown.Int(key).Value; size > 0 {
			sums[cmp.Or(memoryUses[key], ForOthers)] += size
		}
	}
	for use, size := range sums {
		uses = append(uses, MemoryUse{use, size})
	}
	slices.SortFunc(uses, func(a, b MemoryUse) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Use, b.Use))
	})
	return uses
}
