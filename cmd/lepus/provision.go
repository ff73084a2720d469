package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lepusmq/lepus/config"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/definitions"
	"github.com/lepusmq/lepus/mapping/topology"
)

// bootstrap gives a new cluster its vhost and first user. A cluster that has
// lost all its administrators gets the one of the settings, or nobody could run it.
func (r *replica) bootstrap(ctx context.Context) error {
	view, admin := r.broker.View(), r.settings.Admin.User
	if view.Bootstrapped() && (admin == "" || hasAdministrator(view)) {
		if admin != "" && view.User(admin) == nil && r.settings.ManagedDefinitions == "" {
			r.logger.Warn("admin-user has no effect, since the cluster already has an administrator", "user", admin)
		}
		return nil
	}
	users, err := firstUsers(r.settings)
	if err != nil {
		return err
	}
	var command topology.Command = topology.Bootstrap{Users: users}
	if view.Bootstrapped() {
		command = users[0]
	}
	result, err := r.broker.Plane().Propose(ctx, command)
	if err == nil && result.Err != nil {
		err = result.Err
	}
	if err != nil {
		return fmt.Errorf("cannot make the first user: %w", err)
	}
	return nil
}

func hasAdministrator(view *topology.View) bool {
	for user := range view.Users() {
		if access.ForUser(user).HasTag(access.TagAdministrator) {
			return true
		}
	}
	return false
}

// firstUsers is the administrator, or else guest if the cluster is given no users at all.
func firstUsers(settings *config.Settings) (_ []topology.PutUser, err error) {
	name, password := settings.Admin.User, settings.Admin.Password
	if path := settings.Admin.PasswordFile; path != "" {
		if password, err = config.ReadSecret(path); err != nil {
			return nil, fmt.Errorf("admin-password-file: %w", err)
		}
	}
	if name == "" {
		if given, err := definesUsers(settings.Definitions, settings.ManagedDefinitions); given || err != nil {
			return nil, err
		}
		name, password = access.Guest, access.Guest
	}
	return []topology.PutUser{{Name: name, PasswordHash: access.HashPassword(password), Tags: []string{access.TagAdministrator}}}, nil
}

func definesUsers(paths ...string) (bool, error) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		document, err := definitions.Load(path)
		if err != nil {
			return false, err
		}
		if len(document.Users) > 0 {
			return true, nil
		}
	}
	return false, nil
}

func (r *replica) importDefinitions(ctx context.Context) error {
	path := r.settings.Definitions
	if path == "" {
		return nil
	}
	document, err := definitions.Load(path)
	if err != nil {
		return err
	}
	report, err := definitions.Import(ctx, r.broker.Plane(), document, definitions.Options{Components: r.links.Components()})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	report.Log(r.logger)
	return nil
}

// followManagedDefinitions applies the managed file now and whenever it changes. A fault
// stops only the start of a cluster that has never had one: later, a slip in the file
// must not keep restarted replicas from serving what was applied before.
func (r *replica) followManagedDefinitions(ctx context.Context) error {
	if r.settings.ManagedDefinitions == "" {
		return nil
	}
	manager := definitions.NewManager(definitions.ManagerConfig{
		Cluster: r.broker.Plane(), Path: r.settings.ManagedDefinitions, Revision: r.settings.ManagedRevision,
		Components: r.links.Components(), Logger: r.logger,
	})
	err := manager.Sync(ctx)
	if _, applied := r.managedRevision(); err != nil && !applied {
		return err
	}
	r.noteManagedFault(err)
	go func() {
		for ticks := time.Tick(definitions.PollInterval); ; {
			select {
			case <-r.life.Done():
				return
			case <-ticks:
				r.noteManagedFault(manager.Sync(r.life))
			}
		}
	}()
	return nil
}

func (r *replica) noteManagedFault(err error) {
	if err == nil || errors.Is(err, context.Canceled) {
		r.managedFault.Store(nil)
	} else if last := r.managedFault.Swap(&err); last == nil || (*last).Error() != err.Error() {
		r.logger.Error("managed definitions not applied", "reason", err)
	}
}

// managedRevision is the revision that the cluster last applied.
func (r *replica) managedRevision() (revision uint64, found bool) {
	version, found := definitions.Applied(r.broker.View())
	return version.Revision, found
}
