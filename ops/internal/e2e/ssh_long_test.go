//go:build long

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/warren/warren/ops/lab"
)

// startSSHD runs a real sshd on loopback that lets the test's own key in, and returns the ssh command for it.
func startSSHD(t *testing.T) string {
	prefix, err := lab.Install(t.Context(), nil, "openssh")
	noError(t, err)
	if os.Geteuid() == 0 { // sshd then insists on a folder to drop its privileges in
		noError(t, os.MkdirAll("/var/empty", 0o755))
	}
	dir := t.TempDir()
	key := filepath.Join(dir, "key")
	noError(t, exec.Command(filepath.Join(prefix, "bin", "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	free, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	port := strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	noError(t, free.Close())

	settings := fmt.Sprintf(
		"ListenAddress 127.0.0.1:%s\nHostKey %s\nAuthorizedKeysFile %[2]s.pub\nStrictModes no\nPidFile none\n", port, key)
	noError(t, os.WriteFile(filepath.Join(dir, "sshd_config"), []byte(settings), 0o600))
	var said lockedBuffer
	sshd := exec.CommandContext(t.Context(), filepath.Join(prefix, "bin", "sshd"), "-D", "-e", "-f",
		filepath.Join(dir, "sshd_config"))
	sshd.Stderr = &said
	noError(t, sshd.Start())
	eventually(t, "sshd to listen", func() error {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err != nil {
			return fmt.Errorf("%w: %s", err, said.String())
		}
		return conn.Close()
	})
	return fmt.Sprintf("%s -F none -4 -p %s -i %s -o StrictHostKeyChecking=no -o UserKnownHostsFile=%s",
		filepath.Join(prefix, "bin", "ssh"), port, key, filepath.Join(dir, "known"))
}

func TestNodeCommandThroughARealSSHD(t *testing.T) {
	t.Parallel()
	ssh := startSSHD(t)
	c := fourNodes(t, v3)
	n, v := c.Nodes, c.newVhostNamed(uniqueName(`it's $HOME`))
	for _, q := range append([]string{"plain"}, awkwardNames...) {
		v.declareQuorumOn(q, n[0], n[1], n[2])
	}
	w := c.warren().with("--node-command", ssh+" {host} "+labNodeCommand(t))

	w.ok("doctor").requireOutput("node command reaches " + n[3].Name)
	w.ok("rebalance", "--yes")
	eventually(t, "an even spread", func() error {
		if got := leaderCounts(v); !slices.Equal(got, []int{2, 2, 2}) {
			return fmt.Errorf("leaders are spread %v", got)
		}
		return nil
	})
	w.ok("drain", n[1].Name, "--yes")
	if !c.brokerNodes()[n[1].Name].BeingDrained {
		t.Error("the node is not drained")
	}
	w.ok("revive", n[1].Name, "--yes")
}
