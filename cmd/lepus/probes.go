package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"strconv"
	"time"
)

// scrapeTimeout frees the place of a scraper that does not read its answer.
const scrapeTimeout = 30 * time.Second

// serveProbes serves the metrics port, which answers from before the first join until the process ends.
func (p *process) serveProbes(life context.Context) error {
	if p.settings.Listen.Metrics == "" {
		return nil
	}
	listener, err := bind("metrics", p.settings.Listen.Metrics)
	if err != nil {
		return err
	}
	p.metricsAddress = listener.Addr().String()
	routes, scrape := http.NewServeMux(), p.metrics.Handler()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(scrapeTimeout)) // A connection always takes one.
		scrape.ServeHTTP(w, r)
	})
	routes.Handle("GET /healthz", probe(func(*http.Request) error { return nil }))
	routes.Handle("GET /readyz", probe(p.checkReady))
	routes.Handle("GET /topologyz", probe(p.checkTopology))
	if p.settings.Metrics.Pprof { // Without pprof.Cmdline, since flags may hold secrets.
		routes.HandleFunc("GET /debug/pprof/", pprof.Index)
		routes.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		routes.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	context.AfterFunc(life, p.serveHTTP(listener, routes))
	return nil
}

type probe func(*http.Request) error

func (check probe) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := check(r); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

var errNotReady = errors.New("starting, stopping or joining anew")

// checkReady does not ask Pulsar: an outage hits all replicas alike, and their clients are better held than dropped.
func (p *process) checkReady(*http.Request) error {
	if p.ready.Load() == nil {
		return errNotReady
	}
	return nil
}

// checkTopology passes if the managed definitions are applied, at the revision asked for if any.
func (p *process) checkTopology(request *http.Request) error {
	r := p.ready.Load()
	if r == nil {
		return errNotReady
	}
	if fault := p.managedFault.Load(); fault != nil {
		return *fault
	}
	applied, found := r.managedRevision()
	if !found {
		return errors.New("no managed definitions have been applied")
	}
	if want := request.URL.Query().Get("revision"); want != "" && want != strconv.FormatUint(applied, 10) {
		return fmt.Errorf("revision %d is applied", applied)
	}
	return nil
}
