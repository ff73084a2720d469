package management

import (
	"encoding/base64"

	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/definitions"
	"github.com/lepusmq/lepus/mapping/topology"
)

func userRoutes() []route {
	return []route{
		on("GET whoami", anyManager, whoami),
		on("GET users", administrators, listUsers),
		on("GET users/without-permissions", administrators, listUsersWithoutPermissions),
		on("POST users/bulk-delete", administrators, deleteUsers),
		on("GET users/{user}", administrators, getUser),
		on("PUT users/{user}", administrators, putUser),
		on("DELETE users/{user}", administrators, deleteUser),
		on("GET auth/hash_password/{password}", administrators, hashPassword),
	}
}

func (c *call) pathUser() *topology.User { return c.view.User(c.variables["user"]) }

func whoami(c *call) error {
	return reply(c, struct {
		Name     string           `json:"name"`
		Tags     definitions.Tags `json:"tags"`
		Internal bool             `json:"is_internal_user"`
	}{c.user.Name, c.user.Tags, !c.user.FromToken()})
}

func listUsers(c *call) error { return list(c, collect(c.view.Users(), all, definitions.UserOf)) }

func listUsersWithoutPermissions(c *call) error {
	permitted := map[string]bool{}
	for permission := range c.view.Permissions() {
		permitted[permission.User] = true
	}
	return list(c, collect(c.view.Users(), func(u *topology.User) bool { return !permitted[u.Name] }, definitions.UserOf))
}

func getUser(c *call) error { return replyFound(c, c.pathUser(), definitions.UserOf) }

// putUser clears the password of a user who is given none, as RabbitMQ does.
func putUser(c *call) error {
	var user definitions.User
	if err := decode(c, &user); err != nil {
		return err
	}
	if user.Tags == nil {
		return badRequest("tags_not_present")
	}
	user.Name = c.variables["user"]
	command, err := user.Command(c.view)
	if err != nil {
		return invalid(err)
	}
	return c.put(c.pathUser() != nil, command)
}

func deleteUser(c *call) error {
	return c.change(c.pathUser() != nil, topology.DeleteUser{Name: c.variables["user"]})
}

func deleteUsers(c *call) error {
	var body struct{ Users []string }
	if err := decode(c, &body, "users"); err != nil {
		return err
	}
	var commands []topology.Command
	listed := map[string]bool{}
	for _, name := range body.Users {
		if c.view.User(name) != nil && !listed[name] {
			listed[name] = true
			commands = append(commands, topology.DeleteUser{Name: name})
		}
	}
	return c.done(c.propose(commands...))
}

func hashPassword(c *call) error {
	return reply(c, struct {
		Hash string `json:"ok"`
	}{base64.StdEncoding.EncodeToString(access.HashPassword(c.variables["password"]))})
}
