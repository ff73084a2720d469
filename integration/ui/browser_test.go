// Package ui_test drives the web console in headless Chromium.
package ui_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
)

const (
	patience     = 60 * time.Second
	pollInterval = 50 * time.Millisecond
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBrowser(t *testing.T) *rod.Browser {
	program, err := exec.LookPath(cmp.Or(os.Getenv("LEPUS_TEST_CHROMIUM"), "chromium"))
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("no browser: %v", err)
	}
	must(t, err)
	process := launcher.New().Bin(program).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").Set("no-proxy-server")
	address, err := process.Launch()
	must(t, err)
	t.Cleanup(func() {
		process.Kill()
		process.Cleanup()
	})
	browser := rod.New().ControlURL(address)
	must(t, browser.Connect())
	return browser
}

// tab is a user at the console. Its methods wait for what they need, and fail the test without it.
type tab struct {
	t    *testing.T
	page *rod.Page
}

// openTab has a login of its own. The test fails if a script throws or the page's policy is broken.
func openTab(t *testing.T, browser *rod.Browser, url string) *tab {
	page, err := browser.Page(proto.TargetCreateTarget{})
	must(t, err)
	// Otherwise all tabs but one would be hidden, and stop refreshing.
	must(t, proto.EmulationSetFocusEmulationEnabled{Enabled: true}.Call(page))
	var faults []string
	var listening sync.WaitGroup
	events, stop := page.WithCancel()
	listening.Go(events.EachEvent(func(e *proto.RuntimeExceptionThrown) {
		faults = append(faults, e.ExceptionDetails.Text+" "+e.ExceptionDetails.Exception.Description)
	}, func(e *proto.LogEntryAdded) {
		if e.Entry.Level == proto.LogLogEntryLevelError && !strings.Contains(e.Entry.URL, "/api/") {
			faults = append(faults, e.Entry.Text+" "+e.Entry.URL)
		}
	}, func(e *proto.PageJavascriptDialogOpening) {
		faults = append(faults, "a script opened a dialog: "+e.Message)
	}))
	t.Cleanup(func() {
		stop()
		listening.Wait()
		for _, fault := range faults {
			t.Error(fault)
		}
		must(t, page.Close())
	})
	must(t, page.Navigate(url))
	return &tab{t, page}
}

// scripts are in scope for every expression. The user can reach only an open dialog, if there is one.
const scripts = `
	const root = document.querySelector('dialog[open]') ?? document.body;
	const all = (selector) => [...root.querySelectorAll(selector)].filter((e) => e.checkVisibility());
	const label = (e) => e.ariaLabel ?? (e.labels?.[0] ? e.labels[0].querySelector('span') ?? e.labels[0] : e).firstChild?.textContent;
	const named = (selector, name) => all(selector).findLast((e) => (label(e) || e.labels?.[0]?.textContent) === name);`

// until waits for a JavaScript expression over the arguments a and b to be true.
func (b *tab) until(expression string, args ...any) {
	b.t.Helper()
	encoded, err := json.Marshal(append([]any{}, args...))
	must(b.t, err)
	script := fmt.Sprintf("(async (a, b) => { %s return !!await (%s) })(...%s)", scripts, expression, encoded)
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		result, err := b.evaluate(script)
		if result == "true" {
			return
		}
		if time.Now().After(deadline) {
			shown, _ := b.evaluate("document.body.innerText.slice(0, 4000)")
			b.t.Fatalf("never true: %s with %s (%v). The page shows:\n%s", expression, encoded, err, shown)
		}
	}
}

// evaluate holds no handle into the page, as rod's Eval does, so a reload cannot leave it stale.
func (b *tab) evaluate(script string) (string, error) {
	answer, err := proto.RuntimeEvaluate{Expression: script, AwaitPromise: true}.Call(b.page.Timeout(patience))
	if err != nil {
		return "", err
	}
	if answer.ExceptionDetails != nil {
		return "", errors.New(answer.Result.Description)
	}
	return answer.Result.Value.String(), nil
}

// see waits for texts in the elements that a CSS selector picks.
func (b *tab) see(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until("[...document.querySelectorAll(a)].some((e) => e.checkVisibility() && e.innerText.includes(b))", selector, text)
	}
}

func (b *tab) count(selector string, n int) {
	b.t.Helper()
	b.until("document.querySelectorAll(a).length === b", selector, n)
}

// fact waits for a label's value in a list of figures or details.
func (b *tab) fact(label, value string) {
	b.t.Helper()
	b.until("named('dt', a)?.nextSibling.innerText === b", label, value)
}

func (b *tab) keys(keys ...input.Key) {
	b.t.Helper()
	must(b.t, b.page.Keyboard.Type(keys...))
}

// focus also proves that the keyboard can reach the control.
func (b *tab) focus(selector, name string) {
	b.t.Helper()
	b.until("((e) => e && e.tabIndex >= 0 && !e.ariaDisabled && (e.focus(), e.select?.(), document.activeElement === e))(named(a, b))", selector, name)
}

// press works a button or link by keyboard. Of several with the name it takes the last.
func (b *tab) press(name string) {
	b.t.Helper()
	b.focus("button, a", name)
	b.keys(input.Enter)
}

// submit presses a dialog's button and waits for the dialog to close.
func (b *tab) submit(name string) {
	b.t.Helper()
	b.press(name)
	b.count("dialog", 0)
}

// fill takes labels, each followed by its text.
func (b *tab) fill(pairs ...string) {
	b.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		b.focus("input, textarea", pairs[i])
		must(b.t, b.page.InsertText(pairs[i+1]))
	}
}

func (b *tab) tick(name string) {
	b.t.Helper()
	b.focus("input", name)
	b.keys(input.Space)
}

func (b *tab) choose(name, value string) {
	b.t.Helper()
	b.until("((e) => e && (e.value = b, e.value === b) && e.dispatchEvent(new Event('change')))(named('select', a))", name, value)
}

// visit opens the page with these segments in its address, and waits until it has replaced the last.
func (b *tab) visit(segments ...string) {
	b.t.Helper()
	b.until(`new Promise((done) => {
		const address = '#/' + a.map(encodeURIComponent).join('/');
		if (location.hash === address) return done(true);
		addEventListener('hashchange', () => done(true), { once: true });
		location.hash = address;
	})`, segments)
}

func (b *tab) logIn(user, password string) {
	b.t.Helper()
	b.fill("Username", user, "Password", password)
	b.keys(input.Enter)
}
