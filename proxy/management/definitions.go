package management

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"net/http"

	"github.com/lepusmq/lepus/mapping/definitions"
)

func definitionRoutes() []route {
	return []route{
		on("GET definitions", administrators, exportDefinitions),
		on("POST definitions", administrators, importDefinitions),
		on("GET definitions/{vhost}", administrators, exportDefinitions),
		on("POST definitions/{vhost}", administrators, importDefinitions),
		on("GET all-configuration", administrators, exportDefinitions),
		on("POST all-configuration", administrators, importDefinitions),
		on("POST dry-run/definitions", administrators, checkDefinitions),
		on("POST dry-run/definitions/{vhost}", administrators, checkDefinitions),
	}
}

func (c *call) needDefinitionsVhost() error {
	if !c.pathPairExists() {
		return badRequest("vhost_not_found")
	}
	return nil
}

func exportDefinitions(c *call) error {
	if err := c.needDefinitionsVhost(); err != nil {
		return err
	}
	var document *definitions.Document
	if c.vhost == "" {
		document = definitions.Export(c.view)
	} else {
		document = definitions.ExportVhost(c.view, c.vhost)
	}
	config := c.api.config
	document.RabbitVersion, document.RabbitMQVersion = config.RabbitMQVersion, config.RabbitMQVersion
	document.ProductName, document.ProductVersion = productName, config.Version
	if name := c.query.Get("download"); name != "" {
		c.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	return write(c, http.StatusOK, document)
}

// importDefinitions answers 204 as RabbitMQ does, or 200 with the warnings if there are any.
func importDefinitions(c *call) error {
	document, err := c.readDefinitions()
	if err != nil {
		return err
	}
	report, err := definitions.Import(c.ctx, c.api.config.Broker.Plane(), document, c.importOptions())
	if err != nil || len(report.Warnings) == 0 {
		return c.done(err)
	}
	report.Log(c.api.config.Logger)
	return reply(c, report)
}

func checkDefinitions(c *call) error {
	document, err := c.readDefinitions()
	if err != nil {
		return err
	}
	report, err := definitions.Check(c.api.config.Broker.Plane(), document, c.importOptions())
	if err != nil {
		return err
	}
	return reply(c, report)
}

func (c *call) importOptions() definitions.Options {
	return definitions.Options{Vhost: c.vhost, Components: c.api.config.Components, By: c.user}
}

func (c *call) readDefinitions() (*definitions.Document, error) {
	if err := c.needDefinitionsVhost(); err != nil {
		return nil, err
	}
	file, err := c.readBody(definitions.MaxSize)
	if err != nil {
		return nil, err
	}
	if kind, options, _ := mime.ParseMediaType(c.r.Header.Get("Content-Type")); kind == "multipart/form-data" {
		if file, err = formFile(multipart.NewReader(bytes.NewReader(file), options["boundary"])); err != nil {
			return nil, badRequest("the form has no readable field named file")
		}
	}
	return definitions.Parse(file)
}

func formFile(form *multipart.Reader) ([]byte, error) {
	for {
		part, err := form.NextPart()
		if err != nil {
			return nil, err
		}
		if part.FormName() == "file" {
			return io.ReadAll(part)
		}
	}
}
