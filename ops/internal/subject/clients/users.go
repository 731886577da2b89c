package clients

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type userList struct {
	vhost, user string
	memo        catalogue.Memo
}

// userRow has nil tags and permissions for a user whom the broker does not hold, or does not show.
type userRow struct {
	Name             string                    `json:"name"`
	Tags             []string                  `json:"tags"`
	Permissions      []cluster.Permission      `json:"permissions"`
	TopicPermissions []cluster.TopicPermission `json:"topic_permissions"`
	Limits           cluster.Limits            `json:"limits"`
	Connections      cluster.Opt[int64]        `json:"connections"`
	Channels         cluster.Opt[int64]        `json:"channels"`
	Hosts            []string                  `json:"hosts"`

	// external is true for one that logs in by LDAP, OAuth 2 or the like, or not at all.
	external bool
	risks    []cluster.Risk
	search   string
}

func (l *userList) Params() []command.Param {
	return []command.Param{
		{Name: "vhost", Short: "p", Into: &l.vhost, Kind: command.Vhost, Help: "only those who may use this vhost, or do"},
		{Name: "user", Into: &l.user, Kind: command.Kind(resource.User), Help: "only this user"},
	}
}

// Read counts a user's connections in every vhost, as its limits do.
func (l *userList) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	if env.Moment().Known && !env.Recording().Has(cluster.PartVhosts) {
		return nil, env.Recording().Missing(cluster.PartUsers, cluster.PartVhosts)
	}
	want := cluster.Want{Parts: []cluster.Part{cluster.PartVhosts}}
	return l.memo.Look(ctx, env, want, func(d *cluster.Digest) (*resource.Report, error) {
		reading := d.Readings[cluster.PartUsers]
		switch err := d.Missing(cluster.PartUsers); {
		case err != nil && reading.Error == "" && !env.Recorded():
			return nil, catalogue.Pending(cluster.PartUsers)
		case err != nil && reading.Error != "" && !reading.Denied:
			return nil, err
		}
		rows := l.rows(d)
		r := &resource.Report{List: userTable().Of(rows), JSON: rows, About: resource.ClusterRef(d.Snapshot)}
		note(r, env, text.Dim.If(!d.Has(cluster.PartUsers),
			"Only an administrator may list users and permissions. These are the users with a connection or a limit."))
		return r, plan.CheckVhost(d.Snapshot, l.vhost)
	}, cluster.PartUsers, cluster.PartConnections, cluster.PartLimitUse, cluster.PartNodes)
}

func (l *userList) rows(d *cluster.Digest) []userRow {
	held := slice.GroupBy(d.Users, func(u cluster.User) string { return u.Name })
	permissions := slice.GroupBy(d.Permissions, func(p cluster.Permission) string { return p.User })
	topics := slice.GroupBy(d.TopicPermissions, func(p cluster.TopicPermission) string { return p.User })
	ofUsers := slice.Filter(d.Risks, func(r cluster.Risk) bool { return r.Subject.Kind == string(resource.User) })
	risks := slice.GroupBy(ofUsers, func(r cluster.Risk) string { return r.Subject.Name })
	connected, channels := map[string][]*cluster.Connection{}, map[string]cluster.Opt[int64]{}
	for i := range d.Connections {
		if c := &d.Connections[i]; !c.Direct() || c.User != cluster.PluginUser {
			connected[c.User] = append(connected[c.User], c)
		}
	}
	names := slices.Concat(slice.Keys(held), slice.Keys(connected), slice.Keys(risks))
	for _, u := range d.LimitUses {
		if u.Kind == string(resource.User) {
			if names = append(names, u.Name); u.Limit == cluster.MaxChannels {
				channels[u.Name] = u.Used
			}
		}
	}
	rows, limits, count := []userRow{}, limitsOf(d.Snapshot, "user"), countConnections(d.Snapshot, userOf)
	for _, name := range slice.Distinct(names) {
		may := slices.ContainsFunc(permissions[name], func(p cluster.Permission) bool { return p.Vhost == l.vhost })
		does := slices.ContainsFunc(connected[name], func(c *cluster.Connection) bool { return c.Vhost == l.vhost })
		if l.user != "" && name != l.user || l.vhost != "" && !may && !does {
			continue
		}
		row := userRow{
			Name: name, Limits: limits(name), Connections: count(name), risks: risks[name],
			Hosts: slices.DeleteFunc(slice.Distinct(slice.Map(connected[name], hostOf)), func(h string) bool {
				return h == ""
			}),
			external: d.Has(cluster.PartUsers) && held[name] == nil,
		}
		if row.Channels = channels[name]; !row.Channels.Known {
			row.Channels = sumChannels(connected[name], row.Connections.Known)
		}
		if held[name] != nil {
			row.Tags = append([]string{}, held[name][0].Tags...)
			row.Permissions = append([]cluster.Permission{}, permissions[name]...)
			row.TopicPermissions = append([]cluster.TopicPermission{}, topics[name]...)
		}
		row.search = strings.ToLower(strings.Join(slices.Concat([]string{name}, row.Tags, row.vhosts(), row.Hosts), " "))
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b userRow) int {
		return cmp.Or(len(b.risks)-len(a.risks), cmp.Compare(b.Connections.Value, a.Connections.Value))
	})
	return rows
}

// sumChannels is unknown while the statistics lack one of the connections.
func sumChannels(connections []*cluster.Connection, all bool) cluster.Opt[int64] {
	sum := cluster.Opt[int64]{Known: all}
	for _, c := range connections {
		sum.Value, sum.Known = sum.Value+c.Channels.Value, sum.Known && c.Protocol != ""
	}
	return sum
}

func (r userRow) vhosts() []string {
	return slice.Map(r.Permissions, func(p cluster.Permission) string { return p.Vhost })
}

func userTable() resource.Table[userRow] {
	type row = userRow
	list := func(title string, of func(row) []string) resource.Column[row] {
		return resource.Column[row]{Title: title, Shrink: 14, Cell: func(r row) text.Line {
			if r.Tags == nil && !r.external {
				return text.Dim.Text("?")
			}
			return text.Plain(strings.Join(of(r), ", ")).Or("-")
		}}
	}
	return resource.Table[row]{
		Order: "connections", Empty: "There are no such users.", Details: row.details,
		Ref:    func(r row) resource.Ref { return resource.Ref{Kind: resource.User, Name: r.Name} },
		Search: func(r row) string { return r.search },
		Links: func(r row) []resource.Link {
			return []resource.Link{
				{Key: resource.Open, Label: "connections", Request: command.Request("connections", "user", r.Name)},
				{Label: "details", Help: "Show all its permissions and limits", Report: r.details},
			}
		},
		Columns: []resource.Column[row]{
			resource.Name("USER", func(r row) string { return r.Name }),
			list("TAGS", func(r row) []string { return r.Tags }), list("VHOSTS", row.vhosts),
			limited("CONNECTIONS", cluster.MaxConnections,
				func(r row) (cluster.Opt[int64], cluster.Limits) { return r.Connections, r.Limits }),
			limited("CHANNELS", cluster.MaxChannels,
				func(r row) (cluster.Opt[int64], cluster.Limits) { return r.Channels, r.Limits }).Drops(1),
			words("FROM", text.Dim, func(r row) string { return text.List(r.Hosts, 2) }).Shrinks(15).Drops(2),
			{Title: "PERMISSIONS", Shrink: 20, Drop: 3, Cell: row.rights},
		},
	}
}

// rights sums up the permissions, where they are the same in every vhost.
func (r userRow) rights() text.Line {
	each := slice.Distinct(slice.Map(r.Permissions, func(p cluster.Permission) string {
		if p.Configure == ".*" && p.Write == ".*" && p.Read == ".*" {
			return "all"
		}
		return "configure " + pattern(p.Configure) + ", write " + pattern(p.Write) + ", read " + pattern(p.Read)
	}))
	if len(each) > 1 {
		each = []string{"by vhost"}
	}
	return text.Facts(text.Dim.Text(strings.Join(each, "")),
		text.Dim.If(len(r.TopicPermissions) > 0, text.Count(len(r.TopicPermissions), "topic rule")))
}

// pattern words the empty one, which the broker takes to match nothing.
func pattern(p string) string { return cmp.Or(p, "(nothing)") }

func (r userRow) details() *resource.Report {
	const most = 200
	report := &resource.Report{Title: r.Name, About: resource.Ref{Kind: resource.User, Name: r.Name}}
	for _, risk := range r.risks {
		report.Flag(resource.SeverityTone(risk.Severity), "Risk", text.Plain(risk.Summary))
	}
	report.Field("Limits", limitFacts(r.Limits, map[string]cluster.Opt[int64]{
		cluster.MaxConnections: r.Connections, cluster.MaxChannels: r.Channels,
	}))
	report.Field("From", text.Plain(text.List(r.Hosts, 8)))
	report.Say(text.Dim.If(r.external,
		"The broker does not hold this user. If it can log in, that is by LDAP, OAuth 2 or the like."))
	table := func(title string, titles []string, rows [][]text.Line) {
		rows, more := resource.Fold(rows, most)
		report.Section(title).Add(resource.Rows(titles, rows)...).Add(more...)
	}
	cells := func(values ...string) []text.Line { return slice.Map(values, text.Plain) }
	table("Permissions", []string{"VHOST", "CONFIGURE", "WRITE", "READ"},
		slice.Map(r.Permissions, func(p cluster.Permission) []text.Line {
			return cells(p.Vhost, pattern(p.Configure), pattern(p.Write), pattern(p.Read))
		}))
	table("Topic permissions", []string{"VHOST", "EXCHANGE", "WRITE", "READ"},
		slice.Map(r.TopicPermissions, func(p cluster.TopicPermission) []text.Line {
			return cells(p.Vhost, p.Exchange, pattern(p.Write), pattern(p.Read))
		}))
	return report
}
