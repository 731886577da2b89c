package cluster

import "time"

// Ages are the times of one queue's messages, by the broker's clock. Only the node command can read them.
type Ages struct {
	// Oldest is how long a quorum queue has had its oldest message, ready or not. It is 0 for an empty queue.
	Oldest Opt[time.Duration] `json:"oldest"`
	// AtLeast is set where a message may be older: with no delivery limit, one that is requeued counts as new.
	AtLeast bool `json:"at_least,omitzero"`
	// Expired ready messages, at least, are more than a few seconds past their expiry, behind a head that is not.
	Expired Opt[int64] `json:"expired,omitzero"`
	// HeadExpires is the time that the head has left. It is unknown if the head never expires.
	HeadExpires Opt[time.Duration] `json:"head_expires,omitzero"`
}
