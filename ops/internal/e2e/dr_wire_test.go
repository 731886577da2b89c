package e2e

import (
	"bufio"
	"encoding/binary"
	"io"
	"maps"
	"net"
	"sync"
	"testing"
)

// drWire is the line between a standby's links and the primary. It reads the AMQP 0-9-1 that it carries, and so knows
// without asking warren which messages have crossed: a shovel acknowledges one when the standby has confirmed it.
type drWire struct {
	Address string

	mu    sync.Mutex
	open  []net.Conn
	isCut bool
	acked map[int]bool
}

func newDRWire(t testing.TB, to string) *drWire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	w := &drWire{Address: listener.Addr().String(), acked: map[int]bool{}}
	t.Cleanup(func() {
		_ = listener.Close()
		w.cut()
	})
	go func() {
		for {
			standby, err := listener.Accept()
			if err != nil {
				return
			}
			go w.carry(standby, to)
		}
	}()
	return w
}

// cut closes every connection, and each later one. It keeps the port, which another test might otherwise get.
func (w *drWire) cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.isCut = true
	for _, conn := range w.open {
		_ = conn.Close()
	}
}

// crossed has the numbers of the messages that the standby has confirmed.
func (w *drWire) crossed() map[int]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.acked)
}

func (w *drWire) admit(conn net.Conn) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = append(w.open, conn)
	return !w.isCut
}

const (
	amqpMethodFrame, amqpBodyFrame = 1, 3
	amqpDeliver, amqpAck           = 60<<16 | 60, 60<<16 | 80
)

func (w *drWire) carry(standby net.Conn, to string) {
	defer standby.Close()
	if !w.admit(standby) {
		return
	}
	primary, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	defer primary.Close()
	type delivery struct {
		channel uint16
		tag     uint64
	}
	inFlight := map[delivery]int{}
	go func() {
		defer standby.Close()
		tags := map[uint16]uint64{}
		w.relay(standby, primary, func(kind byte, channel uint16, payload []byte) {
			switch {
			case kind == amqpMethodFrame && binary.BigEndian.Uint32(payload) == amqpDeliver:
				tags[channel] = binary.BigEndian.Uint64(payload[5+int(payload[4]):]) // behind the consumer's tag
			case kind == amqpBodyFrame:
				inFlight[delivery{channel, tags[channel]}] = twinNumber(payload)
			}
		})
	}()
	if _, err := io.CopyN(primary, standby, int64(len("AMQP0091"))); err != nil {
		return
	}
	w.relay(primary, standby, func(kind byte, channel uint16, payload []byte) {
		if kind != amqpMethodFrame || binary.BigEndian.Uint32(payload) != amqpAck {
			return
		}
		tag, multiple := binary.BigEndian.Uint64(payload[4:]), payload[12]&1 == 1
		for d, n := range inFlight {
			if d.channel == channel && (d.tag == tag || multiple && d.tag < tag) {
				w.acked[n] = true
				delete(inFlight, d)
			}
		}
	})
}

// relay shows each frame to see, under the wire's lock, and then passes it on.
func (w *drWire) relay(to io.Writer, from io.Reader, see func(kind byte, channel uint16, payload []byte)) {
	const header = 7
	in := bufio.NewReader(from)
	for {
		start, err := in.Peek(header)
		if err != nil {
			return
		}
		frame := make([]byte, header+binary.BigEndian.Uint32(start[3:])+1)
		if _, err := io.ReadFull(in, frame); err != nil {
			return
		}
		w.mu.Lock()
		see(frame[0], binary.BigEndian.Uint16(frame[1:]), frame[header:len(frame)-1])
		w.mu.Unlock()
		if _, err := to.Write(frame); err != nil {
			return
		}
	}
}
