package broker

import (
	"context"
	"net/url"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// ShovelPassword finds the password with which a vhost's shovels, of those whose
// names start with prefix, log in to their source as user. It is a secret: never show or store it.
func (c *Client) ShovelPassword(ctx context.Context, vhost, prefix, user string) (string, error) {
	type row struct {
		Name  string `json:"name"`
		Value struct {
			URIs cluster.Opt[[]string] `json:"src-uri"`
		} `json:"value"`
	}
	rows, err := list(ctx, c, Path("parameters", "shovel", vhost), same[row])
	for _, r := range rows {
		for _, uri := range r.Value.URIs.Value {
			if u, err := url.Parse(uri); err == nil && strings.HasPrefix(r.Name, prefix) && u.User.Username() == user {
				password, _ := u.User.Password()
				return password, nil
			}
		}
	}
	return "", absentIsEmpty(err)
}

// PoliciesInForce gives the effective policy definition of each queue in a vhost that reports one.
// 4.x has them in the light listing; before that they trail with the statistics.
func (c *Client) PoliciesInForce(ctx context.Context, vhost string) (map[string]cluster.Table, error) {
	type row struct {
		Name      string                     `json:"name"`
		Effective cluster.Opt[cluster.Table] `json:"effective_policy_definition"`
	}
	inForce := map[string]cluster.Table{}
	for _, query := range []string{"&disable_stats=true", ""} {
		rows, err := list(ctx, c, Path("queues", vhost)+"?columns=name,effective_policy_definition"+query, same[row])
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			if _, known := inForce[r.Name]; r.Effective.Known && !known {
				inForce[r.Name] = r.Effective.Value
			}
		}
		if len(inForce) == len(rows) {
			break
		}
	}
	return inForce, nil
}

// Histories reads the broker's samples of all the queues in a vhost, by name: five minutes of totals, and half a minute of levels.
func (c *Client) Histories(ctx context.Context, vhost string) (map[string]cluster.History, error) {
	type row struct {
		Name    string                  `json:"name"`
		Ready   cluster.Opt[samplesRow] `json:"messages_ready_details"`
		Unacked cluster.Opt[samplesRow] `json:"messages_unacknowledged_details"`
		Stats   cluster.Opt[statsRow]   `json:"message_stats"`
	}
	const query = "?msg_rates_age=300&msg_rates_incr=5&lengths_age=30&lengths_incr=5" +
		"&columns=name,messages_ready_details,messages_unacknowledged_details,message_stats.publish_details,message_stats.ack_details"
	rows, err := list(ctx, c, Path("queues", vhost)+query, same[row])
	histories := make(map[string]cluster.History, len(rows))
	for _, r := range rows {
		history := r.Stats.Value.history()
		history.Ready, history.Unacked = r.Ready.Value.trend(), r.Unacked.Value.trend()
		histories[r.Name] = history
	}
	return histories, absentIsEmpty(err)
}
