package amqp

import (
	"bytes"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPausedSocketReadsNothingAndOutlivesItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		s := newSocket(near)
		defer s.abort()
		s.pause(true)
		_ = s.SetReadDeadline(time.Now().Add(time.Second))
		read := make(chan error, 1)
		go func() { _, _ = far.Write([]byte("x")) }()
		go func() {
			_, err := s.Read(make([]byte, 1))
			read <- err
		}()
		if time.Sleep(time.Hour); len(read) > 0 {
			t.Fatal("it read while paused")
		}
		s.pause(false)
		if err := <-read; err != nil {
			t.Fatal(err)
		}
	})
}

func TestWritesArriveInOrderAndWaitForASlowReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		s := newSocket(near)
		defer s.abort()
		var sent []byte
		go func() {
			for i := range 1000 {
				chunk := bytes.Repeat([]byte{byte(i)}, 1000)
				sent = append(sent, chunk...)
				_, _ = s.Write(chunk)
			}
		}()
		if synctest.Wait(); len(sent) > 3*socketBuffer {
			t.Fatalf("%d bytes were taken with nobody reading", len(sent))
		}
		got := make([]byte, 1000*1000)
		_, err := io.ReadFull(far, got)
		if synctest.Wait(); err != nil || !bytes.Equal(got, sent) {
			t.Fatalf("the bytes differ: %v", err)
		}
	})
}
