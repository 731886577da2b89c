package e2e

import (
	"bytes"
	"encoding/json"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

// tripwire watches all that passes between one warren and its brokers. At the seed's point it holds those links still
// until the fault is there, so that one fault meets several warrens, each at its own point.
type tripwire struct {
	*round

	mu    sync.Mutex
	armed bool
	// The point is after so many more writes, or so many more frames that begin as frame does.
	writes, messages int
	frame            []byte
	holding          bool
	// named are the users and global parameters that warren has written.
	named map[outsideVhost]bool
}

type outsideVhost struct {
	c    *testCluster
	path string
}

var (
	publishFrame = []byte{0, 60, 0, 40, 0, 0}
	deliverFrame = []byte{0, 60, 0, 60}

	writeRequest = regexp.MustCompile(`^(?:PUT|POST|DELETE) /api/(\S+) HTTP/`)
	ownShovel    = regexp.MustCompile(`(?s)^PUT /api/parameters/shovel/([^/]+)/warren\.move\..*?\r\n\r\n(.*)`)
)

// noWait is closed.
var noWait = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// holdLimit is how long a link can be held before a heartbeat is missed, and the broker takes its messages back.
const holdLimit = 15 * time.Second

// reach gives the management and AMQP URLs by which warren comes to a cluster.
func (w *tripwire) reach(c *testCluster, first *lab.Node) (urls, amqpURLs string) {
	through := func(endpoint string) string {
		link := newProxy(c.t, endpoint)
		link.watch(func(chunk []byte) { <-w.see(c, chunk) })
		w.links = append(w.links, link)
		return link.URL
	}
	var management, amqp []string
	for _, n := range startingAt(first, c.Nodes) {
		management, amqp = append(management, through(n.URL())), append(amqp, through(n.AMQPURL("/")))
	}
	return strings.Join(management, ","), strings.Join(amqp, ",")
}

// arm is true while a command runs that the fault may meet.
func (w *tripwire) arm(armed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed = armed
}

// aim sets the point. One of the two counts is zero.
func (w *tripwire) aim(writes, messages int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writes, w.messages = writes, messages
}

// see returns what the chunk must wait for. The chunk at the point passes, so that its answer is what is held.
func (w *tripwire) see(c *testCluster, chunk []byte) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	write := writeRequest.FindSubmatch(chunk)
	if write != nil {
		if path := string(write[1]); strings.HasPrefix(path, "users/") || strings.HasPrefix(path, "global-parameters/") {
			w.named[outsideVhost{c, path}] = true
		}
	}
	switch {
	case w.holding:
		return w.sitting.struck.c
	case !w.armed:
	case w.messages > 0:
		return w.seeMessages(c, chunk)
	case write != nil:
		if w.writes--; w.writes <= 0 {
			w.hold()
		}
	}
	return noWait
}

func (w *tripwire) seeMessages(c *testCluster, chunk []byte) <-chan struct{} {
	// A shovel cannot be held, and warren waits only briefly for its definition. So it is parked at the shovel's user.
	if bytes.HasPrefix(chunk, []byte("PUT /api/users/warren.move.")) && w.messages <= faultBulk && !w.Shovel {
		w.Shovel = true
		w.parked.open()
		return w.sitting.aimed.c
	}
	if shovel := ownShovel.FindSubmatch(chunk); shovel != nil {
		w.seeShovel(c, string(shovel[1]), shovel[2])
	} else if w.messages -= bytes.Count(chunk, w.frame); w.messages <= 0 {
		w.inFlight.Store(true)
		time.AfterFunc(holdLimit, func() { w.inFlight.Store(false) })
		w.hold()
	}
	return noWait
}

// shovelWindow is how many messages a shovel fetches before it sends any.
const shovelWindow = 1000

// seeShovel follows the shovel that has the point, unless that is too short for a fault to meet.
func (w *tripwire) seeShovel(c *testCluster, escapedVhost string, definition []byte) {
	var shovel struct {
		Value struct {
			Queue string `json:"src-queue"`
			Count int    `json:"src-delete-after"`
		}
	}
	_ = json.Unmarshal(definition, &shovel) // one that cannot be read counts for nothing
	if count := shovel.Value.Count; !w.Shovel || count <= shovelWindow {
		w.messages = max(w.messages-count, 1)
		return
	}
	w.armed = false
	w.followShovel(c, escapedVhost, shovel.Value.Queue)
}

// giveUp parks a warren that is stuck before its point, so that the other rounds need not wait for it.
func (w *tripwire) giveUp() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.armed {
		w.hold()
	}
}

func (w *tripwire) hold() {
	if w.holding, w.armed = true, false; w.Shovel {
		w.sitting.flowing.open()
	}
	w.parked.open()
}

// followShovel is for messages that do not pass through warren. They are in flight while
// the shovel, which ends with its last message, consumes from a source that has given up some.
func (w *tripwire) followShovel(c *testCluster, escapedVhost, queue string) {
	counted := make(chan struct{})
	go func() {
		defer w.sitting.flowing.open()
		release := sync.OnceFunc(func() { close(counted) })
		defer release()
		vhost, _ := url.PathUnescape(escapedVhost)
		conn, err := amqp091.Dial(c.Nodes[0].AMQPURL(vhost))
		if err != nil {
			return
		}
		defer hangUp(conn)
		ch, err := conn.Channel()
		var before amqp091.Queue
		for ; err == nil && !w.sitting.struck.isOpen() && !w.process.exited(); time.Sleep(2 * time.Millisecond) {
			var q amqp091.Queue
			if q, err = ch.QueueDeclarePassive(queue, true, false, false, false, nil); err != nil {
				return
			}
			if release(); before.Name == "" {
				before = q
			}
			w.inFlight.Store(q.Consumers > before.Consumers && q.Messages < before.Messages)
			if q.Messages < before.Messages-shovelWindow || q.Messages == 0 {
				w.sitting.flowing.open()
			}
		}
	}()
	<-counted
}
