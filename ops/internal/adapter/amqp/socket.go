package amqp

import (
	"bufio"
	"net"
	"sync"
	"time"
)

const socketBuffer = 64 << 10

// socket adds two things to a connection. Writes are gathered, where the
// library would make a system call for each message. And reading can pause,
// which is the only bound in bytes that there is: the broker's prefetch counts
// messages, and the library buffers whatever arrives.
type socket struct {
	net.Conn
	reader *bufio.Reader

	mu      sync.Mutex
	changed sync.Cond
	unsent  []byte
	paused  bool
	err     error
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn}
	s.changed.L = &s.mu
	s.reader = bufio.NewReaderSize(conn, socketBuffer)
	go s.flush()
	return s
}

func (s *socket) Read(p []byte) (int, error) {
	if s.reader.Buffered() == 0 {
		s.awaitResume()
	}
	n, err := s.reader.Read(p)
	if err != nil {
		s.fail(err) // or the library's shutdown would wait for a blocked write
	}
	return n, err
}

func (s *socket) awaitResume() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.paused && s.err == nil {
		s.changed.Wait()
		// The heartbeats that would have moved the deadline are waiting to be read.
		_ = s.SetReadDeadline(time.Now().Add(time.Minute))
	}
}

func (s *socket) pause(paused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.paused = paused
	s.changed.Broadcast()
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.unsent) >= socketBuffer && s.err == nil {
		s.changed.Wait()
	}
	if s.err != nil {
		return 0, s.err
	}
	s.unsent = append(s.unsent, p...)
	s.changed.Broadcast()
	return len(p), nil
}

func (s *socket) flush() {
	var batch []byte
	for {
		s.mu.Lock()
		for len(s.unsent) == 0 && s.err == nil {
			s.changed.Wait()
		}
		batch, s.unsent = s.unsent, batch[:0]
		err := s.err
		s.changed.Broadcast()
		s.mu.Unlock()
		if err != nil {
			return
		}
		if _, err := s.Conn.Write(batch); err != nil {
			s.fail(err)
		}
	}
}

func (s *socket) Close() error {
	s.fail(net.ErrClosed)
	return nil
}

// abort also discards what the kernel has not sent: a publish that was given
// up should not arrive when an alarm clears.
func (s *socket) abort() {
	if tcp, ok := s.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	s.fail(net.ErrClosed)
}

func (s *socket) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
		_ = s.Conn.Close()
		s.changed.Broadcast()
	}
}
