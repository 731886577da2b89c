package cluster

import (
	"cmp"
	"slices"
)

// Publisher is an open connection that has published to an exchange.
type Publisher struct {
	Vhost      string `json:"vhost"`
	Exchange   string `json:"exchange"`
	Connection string `json:"connection"`
	User       string `json:"user"`
	PeerHost   string `json:"peer_host,omitempty"`
}

func (p Publisher) Compare(other Publisher) int {
	return cmp.Or(cmp.Compare(p.Vhost, other.Vhost), cmp.Compare(p.Exchange, other.Exchange))
}

// PublishersOf lists the known publishers to an exchange. An empty list does not prove that there are none.
func (s *Snapshot) PublishersOf(vhost, exchange string) []Publisher {
	wanted := Publisher{Vhost: vhost, Exchange: exchange}
	first, _ := slices.BinarySearchFunc(s.Publishers, wanted, Publisher.Compare)
	end := first
	for end < len(s.Publishers) && s.Publishers[end].Compare(wanted) == 0 {
		end++
	}
	return s.Publishers[first:end]
}
