package definitions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size of the largest definitions file, in bytes.
const MaxSize = 64 << 20

// Error is a fault in definitions, as opposed to a failure to store them.
type Error struct {
	// Entry is the place at fault, such as `queues[3] "orders"`, or empty for the whole file.
	Entry  string
	Reason string
}

func (e *Error) Error() string {
	if e.Entry == "" {
		return e.Reason
	}
	return e.Entry + ": " + e.Reason
}

// headerKeys are the top-level keys that describe an export, in any release.
var headerKeys = []string{
	"rabbit_version", "rabbitmq_version", "product_name", "product_version", "rabbitmq_definition_format",
	"original_cluster_name", "original_vhost_name", "explanation", "metadata", "description", "limits",
}

// Parse reads a definitions file. It checks the form; Import checks the meaning.
func Parse(file []byte) (*Document, error) {
	// Windows editors and shells write a byte order mark.
	file, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil || !utf8.Valid(file) {
		return nil, &Error{Reason: "the file is not UTF-8 text"}
	}
	var top map[string]json.RawMessage
	if err := json.Unmarshal(file, &top); err != nil || top == nil {
		return nil, notAnObject(file, err)
	}
	d := &Document{}
	readers := d.readers()
	known := false
	for _, key := range slices.Sorted(maps.Keys(top)) {
		if read, ok := readers[key]; ok {
			known = true
			if err := read(key, top[key]); err != nil {
				return nil, err
			}
		} else if !slices.Contains(headerKeys, key) {
			d.warnings = append(d.warnings, fmt.Sprintf("unknown section %q is ignored", key))
		}
	}
	if !known && len(d.warnings) > 0 {
		return nil, &Error{Reason: "this is no definitions file: it has none of " + strings.Join(slices.Sorted(maps.Keys(readers)), ", ")}
	}
	return d, nil
}

func notAnObject(file []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(file[:syntax.Offset], []byte("\n"))
		return &Error{Entry: fmt.Sprintf("line %d", line), Reason: "not valid JSON: " + err.Error()}
	}
	return &Error{Reason: "definitions must be one JSON object"}
}

type sectionReader func(key string, raw json.RawMessage) error

func (d *Document) readers() map[string]sectionReader {
	return map[string]sectionReader{
		"users":             entries(d, &d.Users),
		"vhosts":            entries(d, &d.Vhosts),
		"permissions":       entries(d, &d.Permissions),
		"topic_permissions": entries(d, &d.TopicPermissions),
		"parameters":        entries(d, &d.Parameters),
		"global_parameters": entries(d, &d.GlobalParameters),
		"policies":          entries(d, &d.Policies),
		"queues":            entries(d, &d.Queues),
		"exchanges":         entries(d, &d.Exchanges),
		"bindings":          entries(d, &d.Bindings),
		"revision":          func(key string, raw json.RawMessage) error { return decode(d, key, raw, &d.Revision) },
		"delete":            func(key string, raw json.RawMessage) error { return decode(d, key, raw, &d.Delete) },
	}
}

// entries reads a list one entry at a time, so that an error can name the entry.
func entries[T any](d *Document, list *[]T) sectionReader {
	return func(key string, raw json.RawMessage) error {
		var items []json.RawMessage
		if json.Unmarshal(raw, &items) != nil {
			return &Error{Entry: key, Reason: "must be a list"}
		}
		*list = make([]T, len(items))
		for i, item := range items {
			if err := decode(d, fmt.Sprintf("%s[%d]", key, i), item, &(*list)[i]); err != nil {
				return err
			}
		}
		return nil
	}
}

// decode warns of an unknown field, which is a slip of the pen or comes from a later release.
func decode[T any](d *Document, place string, raw json.RawMessage, into *T) error {
	strict := json.NewDecoder(bytes.NewReader(raw))
	strict.DisallowUnknownFields()
	unknown := strict.Decode(into)
	if unknown == nil {
		return nil
	}
	var named struct{ Name string }
	if json.Unmarshal(raw, &named) == nil && named.Name != "" {
		place += fmt.Sprintf(" %q", named.Name)
	}
	if err := json.Unmarshal(raw, into); err != nil {
		return &Error{Entry: place, Reason: Explain(err)}
	}
	d.warnings = append(d.warnings, fmt.Sprintf("%s: %s is ignored", place, Explain(unknown)))
	return nil
}

// Explain words an error of decoding JSON without the names of Go's types.
func Explain(err error) string {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return strings.TrimPrefix(err.Error(), "json: ")
	}
	want := "an object"
	switch mismatch.Type.Kind() {
	case reflect.Bool:
		want = "true or false"
	case reflect.String:
		want = "a string"
	case reflect.Slice:
		want = "a list"
	case reflect.Int, reflect.Int64, reflect.Uint8, reflect.Uint64:
		want = "a whole number in range"
	}
	field := mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:]
	return strings.TrimSpace(fmt.Sprintf("%s must be %s, not %s", field, want, mismatch.Value))
}

// Load reads a definitions file from disk, and the password files that it names.
// A relative password file is found from the folder of the definitions.
func Load(path string) (*Document, error) {
	file, err := readFile(path)
	if err != nil {
		return nil, err
	}
	d, err := Parse(file)
	if err == nil {
		d, err = d.withPasswords(filepath.Dir(path))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return d, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if len(content) > MaxSize {
		return nil, fmt.Errorf("%s is larger than %d bytes", path, MaxSize)
	}
	return content, err
}

// withPasswords returns a copy in which each password file is replaced by its content.
func (d *Document) withPasswords(folder string) (*Document, error) {
	resolved := *d
	resolved.Users = slices.Clone(d.Users)
	for i := range resolved.Users {
		if err := resolved.Users[i].readPassword(folder); err != nil {
			return nil, &Error{Entry: place{"users", i, d.Users[i].Name}.String(), Reason: err.Error()}
		}
	}
	return &resolved, nil
}

func (u *User) readPassword(folder string) error {
	path := u.PasswordFile
	if path == "" {
		return nil
	}
	if u.Password != "" || u.PasswordHash != "" {
		return errors.New("give only one of password, password_file and password_hash")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	content, err := readFile(path)
	if err != nil {
		return err
	}
	if u.Password, u.PasswordFile = strings.TrimRight(string(content), "\r\n"), ""; u.Password == "" {
		return fmt.Errorf("the password file %s is empty", path)
	}
	return nil
}
