package lab

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"time"
)

// A cluster owns a block of ports for as long as its port mapper listens on
// the first, so the kernel settles who has which block, across users and labs.
// Blocks lie below every system's ephemeral range, so that a restarted node
// gets its ports back, and between RabbitMQ's defaults of 15692 and 25672.
const (
	firstPort = 16000
	blockSize = 200
	blocks    = 48

	claimOffset    = 1   // held until the port mapper listens
	nodeStride     = 10  // node 1 has offsets 10 to 19
	firstToolPort  = 160 // the command-line tools listen for distribution too
	loopbackIPv4   = "127.0.0.1"
	listenerAnswer = time.Second
)

// With each block goes a range for the protocol plugins, above 25672 and still
// below the ephemeral ports.
const (
	firstPluginPort = 26000
	pluginStride    = 9
	pluginRange     = MaxNodes * pluginStride
)

func pluginBase(base int) int { return firstPluginPort + (base-firstPort)/blockSize*pluginRange }

// claimPorts finds a block in which every port is free. Nobody else can claim
// it until claim is closed, nor afterwards while any of its ports is in use.
func claimPorts() (base int, claim net.Listener, err error) {
	for _, block := range rand.Perm(blocks) {
		base := firstPort + block*blockSize
		claim, err := net.Listen("tcp", address(base+claimOffset))
		if err != nil {
			continue
		}
		if free(base, claimOffset) && free(base+claimOffset+1, blockSize-claimOffset-1) &&
			free(pluginBase(base), pluginRange) {
			return base, claim, nil
		}
		_ = claim.Close()
	}
	return 0, nil, errors.New("no block of loopback ports is free: take a cluster down with `warren lab down`")
}

func free(first, count int) bool {
	for offset := range count {
		l, err := net.Listen("tcp", address(first+offset))
		if err != nil {
			return false
		}
		_ = l.Close()
	}
	return true
}

func address(port int) string { return net.JoinHostPort(loopbackIPv4, strconv.Itoa(port)) }

func listening(port int) bool {
	conn, err := net.DialTimeout("tcp", address(port), listenerAnswer)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
