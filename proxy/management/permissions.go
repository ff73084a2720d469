package management

import (
	"github.com/lepusmq/lepus/mapping/definitions"
	"github.com/lepusmq/lepus/mapping/topology"
)

func permissionRoutes() []route {
	return []route{
		on("GET permissions", administrators, listPermissions),
		on("GET users/{user}/permissions", administrators, listPermissions),
		on("GET vhosts/{vhost}/permissions", administrators, listPermissions),
		on("GET permissions/{vhost}/{user}", administrators, getPermission),
		on("PUT permissions/{vhost}/{user}", administrators, putPermission),
		on("DELETE permissions/{vhost}/{user}", administrators, deletePermission),

		on("GET topic-permissions", administrators, listTopicPermissions),
		on("GET users/{user}/topic-permissions", administrators, listTopicPermissions),
		on("GET vhosts/{vhost}/topic-permissions", administrators, listTopicPermissions),
		on("GET topic-permissions/{vhost}/{user}", administrators, getTopicPermissions),
		on("PUT topic-permissions/{vhost}/{user}", administrators, putTopicPermission),
		on("DELETE topic-permissions/{vhost}/{user}", administrators, deleteTopicPermissions),
		on("GET topic-permissions/{vhost}/{user}/{exchange}", administrators, getTopicPermissions),
		on("DELETE topic-permissions/{vhost}/{user}/{exchange}", administrators, deleteTopicPermissions),
	}
}

var errNoVhostOrUser = badRequest("vhost_or_user_not_found")

// pathPairExists reports whether the user and the vhost exist, as far as the path names them.
func (c *call) pathPairExists() bool {
	return (c.vhost == "" || c.view.Vhost(c.vhost) != nil) && (c.variables["user"] == "" || c.pathUser() != nil)
}

// selects reports whether a variable of the path is absent or has the value.
func (c *call) selects(variable, value string) bool {
	wanted, present := c.variables[variable]
	return !present || wanted == value
}

func (c *call) pathPermission() *topology.Permission {
	return c.view.Permission(c.variables["user"], c.vhost)
}

func listPermissions(c *call) error {
	if !c.pathPairExists() {
		return errNotFound
	}
	selected := func(p *topology.Permission) bool { return c.selects("vhost", p.Vhost) && c.selects("user", p.User) }
	return list(c, collect(c.view.Permissions(), selected, definitions.PermissionOf))
}

func getPermission(c *call) error { return replyFound(c, c.pathPermission(), definitions.PermissionOf) }

func putPermission(c *call) error {
	if !c.pathPairExists() {
		return errNoVhostOrUser
	}
	var permission definitions.Permission
	if err := decode(c, &permission, "configure", "write", "read"); err != nil {
		return err
	}
	permission.User, permission.Vhost = c.variables["user"], c.vhost
	command, err := permission.Command()
	if err != nil {
		return invalid(err)
	}
	return c.put(c.pathPermission() != nil, command)
}

func deletePermission(c *call) error {
	return c.change(c.pathPermission() != nil, topology.ClearPermission{User: c.variables["user"], Vhost: c.vhost})
}

func (c *call) pathTopicPermissions() []definitions.TopicPermission {
	return collect(c.view.TopicPermissions(), func(p *topology.TopicPermission) bool {
		return c.selects("vhost", p.Vhost) && c.selects("user", p.User) && c.selects("exchange", p.Exchange)
	}, definitions.TopicPermissionOf)
}

func listTopicPermissions(c *call) error {
	if !c.pathPairExists() {
		return errNotFound
	}
	return list(c, c.pathTopicPermissions())
}

func getTopicPermissions(c *call) error {
	permissions := c.pathTopicPermissions()
	if len(permissions) == 0 {
		return errNotFound
	}
	return reply(c, permissions)
}

func putTopicPermission(c *call) error {
	if !c.pathPairExists() {
		return errNoVhostOrUser
	}
	var permission definitions.TopicPermission
	if err := decode(c, &permission, "exchange", "write", "read"); err != nil {
		return err
	}
	permission.User, permission.Vhost = c.variables["user"], c.vhost
	command, err := permission.Command()
	if err != nil {
		return invalid(err)
	}
	return c.put(len(c.pathTopicPermissions()) > 0, command)
}

func deleteTopicPermissions(c *call) error {
	exchange := c.variables["exchange"]
	return c.change(len(c.pathTopicPermissions()) > 0,
		topology.ClearTopicPermission{User: c.variables["user"], Vhost: c.vhost, Exchange: exchange, All: exchange == ""})
}
