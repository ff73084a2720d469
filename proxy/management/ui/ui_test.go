package ui

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func fetch(method, path, etag string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	Serve(response, request)
	return response
}

func TestEveryFileHasItsTypeAndThePolicy(t *testing.T) {
	err := fs.WalkDir(static, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := strings.TrimPrefix(name, "static")
		got := fetch(http.MethodGet, path, "")
		header := got.Header()
		if got.Code != http.StatusOK || header.Get("Content-Type") == "" || header.Get("Content-Security-Policy") != policy {
			t.Errorf("%s: status %d, headers %v", path, got.Code, header)
		}
		if again := fetch(http.MethodGet, path, header.Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s with its ETag: status %d", path, again.Code)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyFilesAreServed(t *testing.T) {
	for _, c := range []struct {
		method, path string
		status       int
	}{
		{http.MethodGet, "/", http.StatusOK},
		{http.MethodHead, "/", http.StatusOK},
		{http.MethodPost, "/", http.StatusMethodNotAllowed},
		{http.MethodGet, "/lib", http.StatusNotFound},
		{http.MethodGet, "/lib/", http.StatusNotFound},
		{http.MethodGet, "/../ui.go", http.StatusNotFound},
	} {
		if got := fetch(c.method, c.path, "").Code; got != c.status {
			t.Errorf("%s %s: status %d, want %d", c.method, c.path, got, c.status)
		}
	}
}
