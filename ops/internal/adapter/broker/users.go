package broker

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"net/http"
	"slices"
	"strings"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

var passwordSeed = maphash.MakeSeed()

func (c usersAPI) readUsers(ctx context.Context) (cluster.Patch, error) {
	users, err := listVia(ctx, c.api, library.ListUsers, func(u rabbithole.UserInfo) cluster.User {
		password := maphash.String(passwordSeed, string(u.HashingAlgorithm)+" "+u.PasswordHash)
		return cluster.User{Name: u.Name, Tags: tags(u.Tags), Password: password}
	})
	if err != nil {
		return nil, err
	}
	permissions, err := listVia(ctx, c.api, library.ListPermissions,
		func(p rabbithole.PermissionInfo) cluster.Permission { return cluster.Permission(p) })
	if err != nil {
		return nil, err
	}
	topics, err := listVia(ctx, c.api, library.ListTopicPermissions,
		func(p rabbithole.TopicPermissionInfo) cluster.TopicPermission { return cluster.TopicPermission(p) })
	return func(s *cluster.Snapshot) { s.Users, s.Permissions, s.TopicPermissions = users, permissions, topics }, err
}

// PutUser creates a user, or sets its password and tags.
func (c usersAPI) PutUser(ctx context.Context, user cluster.User, password string) error {
	settings := rabbithole.UserSettings{Name: user.Name, Tags: user.Tags, Password: password}
	return written(c.library(ctx).PutUser(user.Name, settings))
}

// Account is a user with its password hash, which must reach nothing but another broker.
type Account struct {
	Hash      string              `json:"password_hash"`
	Algorithm string              `json:"hashing_algorithm"`
	Tags      rabbithole.UserTags `json:"tags"`
}

func (a Account) Same(other Account) bool {
	return a.Hash == other.Hash && a.Algorithm == other.Algorithm &&
		slices.Equal(slice.Distinct(tags(a.Tags)), slice.Distinct(tags(other.Tags)))
}

// UserNames lists the users whose names begin so.
func (c usersAPI) UserNames(ctx context.Context, prefix string) ([]string, error) {
	names, err := list(ctx, c.api, "users?columns=name", func(user *struct{ Name string }) string { return user.Name })
	return slice.Filter(names, func(name string) bool { return strings.HasPrefix(name, prefix) }), err
}

func (c usersAPI) Account(ctx context.Context, name string) (a Account, err error) {
	err = c.Get(ctx, Path("users", name), &a)
	return a, err
}

// PutAccount creates a user or replaces its hash and tags, and in the same write sets the limits that are given.
func (c usersAPI) PutAccount(ctx context.Context, name string, a Account, limits cluster.Limits) error {
	err := c.Write(ctx, http.MethodPut, Path("users", name), struct {
		Account
		Limits cluster.Limits `json:"limits,omitempty"`
	}{a, limits})
	if err != nil && a.Hash != "" && strings.Contains(err.Error(), a.Hash) {
		return errors.New(strings.ReplaceAll(err.Error(), a.Hash, text.Hidden))
	}
	return err
}

func (c usersAPI) DeleteUser(ctx context.Context, name string) error {
	return written(c.library(ctx).DeleteUser(name))
}

func (c usersAPI) PutPermission(ctx context.Context, p cluster.Permission) error {
	rights := rabbithole.Permissions{Configure: p.Configure, Write: p.Write, Read: p.Read}
	return written(c.library(ctx).UpdatePermissionsIn(p.Vhost, p.User, rights))
}

func (c usersAPI) DeletePermission(ctx context.Context, vhost, user string) error {
	return written(c.library(ctx).ClearPermissionsIn(vhost, user))
}

func (c usersAPI) PutTopicPermission(ctx context.Context, p cluster.TopicPermission) error {
	rights := rabbithole.TopicPermissions{Exchange: p.Exchange, Write: p.Write, Read: p.Read}
	return written(c.library(ctx).UpdateTopicPermissionsIn(p.Vhost, p.User, rights))
}

func (c usersAPI) DeleteTopicPermission(ctx context.Context, p cluster.TopicPermission) error {
	return written(c.library(ctx).DeleteTopicPermissionsIn(p.Vhost, p.User, p.Exchange))
}

func (c usersAPI) Limits(ctx context.Context, ofUsers bool) (map[string]cluster.Limits, error) {
	var rows []struct {
		User, Vhost string
		Value       cluster.Opt[cluster.Limits]
	}
	err := c.Get(ctx, limitsPath(ofUsers), &rows)
	limits := map[string]cluster.Limits{}
	for _, row := range rows {
		limits[cmp.Or(row.User, row.Vhost)] = row.Value.Value
	}
	return limits, err
}

func limitsPath(ofUsers bool) string {
	if ofUsers {
		return "user-limits"
	}
	return "vhost-limits"
}

func (c usersAPI) readLimits(ctx context.Context) (cluster.Patch, error) {
	users, err := c.Limits(ctx, true)
	if err != nil {
		return nil, err
	}
	vhosts, err := c.Limits(ctx, false)
	return func(s *cluster.Snapshot) { s.UserLimits, s.VhostLimits = users, vhosts }, err
}

// SetLimit sets a limit of a user or a vhost; an unknown value clears it.
func (c usersAPI) SetLimit(ctx context.Context, ofUser bool, owner, limit string, value cluster.Opt[int64]) error {
	path := Path(limitsPath(ofUser), owner, limit)
	if !value.Known {
		return absentIsEmpty(c.Write(ctx, http.MethodDelete, path, nil))
	}
	return c.Write(ctx, http.MethodPut, path, map[string]int64{"value": value.Value})
}

// Tags are those of warren's own user.
func (c *api) Tags(ctx context.Context) ([]string, error) {
	var me struct{ Tags rabbithole.UserTags }
	err := c.Get(ctx, "whoami", &me)
	return me.Tags, err
}

// MayImpersonate reports whether the user may publish with another's user_id, and who the user is.
func (c usersAPI) MayImpersonate(ctx context.Context) (user string, may bool, err error) {
	me, err := getVia(ctx, c.api, library.Whoami)
	if err != nil || me == nil {
		return "", false, err
	}
	return me.Name, slices.Contains(me.Tags, "impersonator"), nil
}
