package topology

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/lepusmq/lepus/codec"
)

const maxHashSize = 1 << 10

func (c PutUser) apply(t *txn) Result {
	next := &User{Name: c.Name, PasswordHash: c.PasswordHash, Algorithm: cmp.Or(c.Algorithm, HashSHA256), Tags: c.Tags}
	if err := cmp.Or(checkName("user", c.Name), checkTags(c.Tags), checkHash(next)); err != nil {
		return refuse(err)
	}
	old := t.User(c.Name)
	if old != nil {
		if c.KeepPassword {
			next.PasswordHash, next.Algorithm = old.PasswordHash, old.Algorithm
		}
		if bytes.Equal(old.PasswordHash, next.PasswordHash) && old.Algorithm == next.Algorithm && slices.Equal(old.Tags, next.Tags) {
			return Result{}
		}
		next.Limits = old.Limits
	}
	t.users.Put(c.Name, next)
	t.accessChanged()
	return Result{Created: old == nil}
}

func checkHash(u *User) *codec.Error {
	if !slices.Contains([]string{HashSHA256, HashSHA512, HashMD5}, u.Algorithm) {
		return invalid("unsupported hashing algorithm '%s'", u.Algorithm)
	}
	if len(u.PasswordHash) > maxHashSize {
		return invalid("a password hash must not be longer than %d bytes", maxHashSize)
	}
	return nil
}

func (c DeleteUser) apply(t *txn) Result {
	if !t.users.Delete(c.Name) {
		return refuse(missing("user", c.Name))
	}
	deleteWhere(t.permissions, func(k scoped) bool { return k.name == c.Name })
	deleteWhere(t.topicPermissions, func(k grouped) bool { return k.group == c.Name })
	t.changes.UsersGone = append(t.changes.UsersGone, c.Name)
	t.accessChanged()
	return Result{}
}

func (c SetUserLimit) apply(t *txn) Result {
	if err := cmp.Or(t.checkUser(c.User), checkLimitName(c.Name, LimitChannels)); err != nil {
		return refuse(err)
	}
	next := *t.User(c.User)
	next.Limits = t.setLimit(next.Limits, c.Name, c.Value, c.Clear)
	t.users.Put(c.User, &next)
	return Result{}
}

func (c SetPermission) apply(t *txn) Result {
	patterns, err := compileGrants(c.Configure, c.Write, c.Read)
	if err = cmp.Or(t.checkVhost(c.Vhost), t.checkUser(c.User), err); err != nil {
		return refuse(err)
	}
	old := t.Permission(c.User, c.Vhost)
	if old == nil || old.command() != c {
		t.permissions.Put(scoped{c.Vhost, c.User}, &Permission{c.User, c.Vhost, patterns[0], patterns[1], patterns[2]})
		t.accessChanged()
	}
	return Result{Created: old == nil}
}

func (p *Permission) command() SetPermission {
	return SetPermission{p.User, p.Vhost, p.Configure.source, p.Write.source, p.Read.source}
}

func compileGrants(sources ...string) ([]Pattern, *codec.Error) {
	patterns := make([]Pattern, len(sources))
	for i, source := range sources {
		var err error
		if patterns[i], err = CompilePattern(source); err != nil {
			return nil, invalid("invalid_regexp: %v", err)
		}
	}
	return patterns, nil
}

func (c ClearPermission) apply(t *txn) Result {
	if !t.permissions.Delete(scoped{c.Vhost, c.User}) {
		return refuse(missing("permission of user", c.User))
	}
	t.accessChanged()
	return Result{}
}

func (c SetTopicPermission) apply(t *txn) Result {
	_, err := compileGrants(c.Write, c.Read)
	if len(c.Exchange) > MaxNameSize {
		err = checkName("exchange", c.Exchange)
	}
	if err = cmp.Or(t.checkVhost(c.Vhost), t.checkUser(c.User), err); err != nil {
		return refuse(err)
	}
	old, next := t.TopicPermission(c.User, c.Vhost, c.Exchange), TopicPermission(c)
	if old == nil || *old != next {
		t.topicPermissions.Put(grouped{c.Vhost, c.User, c.Exchange}, &next)
		t.accessChanged()
	}
	return Result{Created: old == nil}
}

func (c ClearTopicPermission) apply(t *txn) Result {
	named := func(k grouped) bool {
		return k.vhost == c.Vhost && k.group == c.User && (c.All || k.name == c.Exchange)
	}
	if !deleteWhere(t.topicPermissions, named) {
		return refuse(missing("topic permission of user", c.User))
	}
	t.accessChanged()
	return Result{}
}
