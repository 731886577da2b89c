package lab

import (
	"context"
	"fmt"
	"slices"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
)

// Management is an administrator's client for the node.
func (n *Node) Management() (*rabbithole.Client, error) {
	client, err := rabbithole.NewClient("http://"+address(n.Ports().HTTP), User, Password)
	if err == nil {
		client.SetTimeout(30 * time.Second)
	}
	return client, err
}

// awaitMembers waits until the first node lists every one of nodes as running.
func (c *Cluster) awaitMembers(ctx context.Context, nodes ...*Node) error {
	asked := c.Nodes[0]
	client, err := asked.Management()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience,
		fmt.Errorf("the nodes of %s started but did not form one cluster; %s logged:\n%s", c.Name, asked.Name, asked.Log(5)))
	defer cancel()
	return poll(ctx, func() (bool, error) {
		listed, _ := client.ListNodes()
		for _, n := range nodes {
			if !slices.ContainsFunc(listed, func(l rabbithole.NodeInfo) bool { return l.Name == n.Name && l.IsRunning }) {
				return false, nil
			}
		}
		return true, nil
	})
}
