package management

import (
	"slices"

	"github.com/lepusmq/lepus/links"
	"github.com/lepusmq/lepus/mapping/definitions"
	"github.com/lepusmq/lepus/mapping/topology"
)

func parameterRoutes() []route {
	return []route{
		on("GET parameters", policymakers, listParameters),
		on("GET parameters/{component}", policymakers, listParameters),
		on("GET parameters/{component}/{vhost}", policymakers, listParameters),
		on("GET parameters/{component}/{vhost}/{name}", policymakers, getParameter),
		on("PUT parameters/{component}/{vhost}/{name}", parameterEditors, putParameter),
		on("DELETE parameters/{component}/{vhost}/{name}", parameterEditors, deleteParameter),

		on("GET global-parameters", policymakers, listGlobalParameters),
		on("GET global-parameters/{name}", policymakers, getGlobalParameter),
		on("PUT global-parameters/{name}", policymakers, putGlobalParameter),
		on("DELETE global-parameters/{name}", policymakers, deleteGlobalParameter),
	}
}

func parameterEditors(c *call) error {
	if p := c.pathParameter(); p.ForAdministrators() || p.Component == links.BridgeComponent {
		return administrators(c)
	}
	return policymakers(c)
}

// pathParameter is the parameter that the path names, without a value.
func (c *call) pathParameter() definitions.Parameter {
	return definitions.Parameter{Vhost: c.vhost, Component: c.variables["component"], Name: c.variables["name"]}
}

// selectParameters keeps those that the path names and the caller may see.
func (c *call) selectParameters(parameters []definitions.Parameter) []definitions.Parameter {
	return slices.DeleteFunc(parameters, func(p definitions.Parameter) bool {
		selected := c.selects("component", p.Component) && c.selects("vhost", p.Vhost) && c.selects("name", p.Name)
		return !selected || p.Vhost != "" && !c.reaches(p.Vhost)
	})
}

func (c *call) parameters() []definitions.Parameter {
	return c.selectParameters(definitions.Parameters(c.view))
}

func (c *call) globalParameters() []definitions.Parameter {
	return c.selectParameters(definitions.GlobalParameters(c.view))
}

// replyFirst answers with the one item that a path has selected, or 404.
func replyFirst[T any](c *call, items []T) error {
	if len(items) == 0 {
		return errNotFound
	}
	return reply(c, items[0])
}

func (c *call) parameterWithValue() (definitions.Parameter, error) {
	var body definitions.Parameter
	err := decode(c, &body, "value")
	parameter := c.pathParameter()
	parameter.Value = body.Value
	return parameter, err
}

func listParameters(c *call) error {
	if !c.pathPairExists() {
		return errNotFound
	}
	return list(c, c.parameters())
}

func getParameter(c *call) error { return replyFirst(c, c.parameters()) }

func putParameter(c *call) error {
	if err := c.needVhost(); err != nil {
		return err
	}
	parameter, err := c.parameterWithValue()
	if err != nil {
		return err
	}
	commands, err := c.api.config.Components.Set(c.view, c.user, parameter)
	if err != nil {
		return badRequest("Validation failed\n\n%v\n", err)
	}
	if runner := c.api.config.Links; runner != nil {
		commands = append(commands, runner.Companions(c.view, parameter)...)
	}
	return c.put(len(c.parameters()) > 0, commands...)
}

func deleteParameter(c *call) error {
	return c.change(len(c.parameters()) > 0, c.pathParameter().Clear()...)
}

func listGlobalParameters(c *call) error { return list(c, c.globalParameters()) }

func getGlobalParameter(c *call) error { return replyFirst(c, c.globalParameters()) }

func putGlobalParameter(c *call) error {
	parameter, err := c.parameterWithValue()
	if err != nil {
		return err
	}
	command, err := parameter.GlobalCommand()
	if err != nil {
		return invalid(err)
	}
	return c.put(len(c.globalParameters()) > 0, command)
}

func deleteGlobalParameter(c *call) error {
	return c.change(len(c.globalParameters()) > 0, topology.ClearGlobalParameter{Name: c.variables["name"]})
}
