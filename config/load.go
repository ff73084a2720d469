package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cast"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"
)

const (
	fileFlag  = "config"
	envPrefix = "LEPUS_"
	// maxTypo is the edit distance within which a name is taken for a misspelt setting.
	maxTypo = 2
)

// Load completes s, once the flags given to Register have been parsed, from the
// environment and the file, and checks it. An error is one line, without secrets.
func (s *Settings) Load(flags *pflag.FlagSet) error {
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "help" {
			names = append(names, flag.Name)
		}
	})
	if err := readEnvironment(flags, names); err != nil {
		return err
	}
	if path := flags.Lookup(fileFlag).Value.String(); path != "" {
		if err := readFile(flags, names, path); err != nil {
			return fmt.Errorf("%s: %s", path, strings.Join(strings.Fields(err.Error()), " "))
		}
	}
	return s.validate()
}

// readEnvironment refuses only names that look misspelt: Kubernetes sets
// LEPUS_PORT and the like, and the operator commands have variables too.
func readEnvironment(flags *pflag.FlagSet, names []string) error {
	for _, entry := range os.Environ() {
		variable, value, _ := strings.Cut(entry, "=")
		suffix, ours := strings.CutPrefix(variable, envPrefix)
		if !ours || value == "" {
			continue
		}
		name, near := nearest(suffix, names)
		switch {
		case !near:
		case variable != variableOf(name):
			return fmt.Errorf("unknown setting %s: did you mean %s?", variable, variableOf(name))
		case !flags.Changed(name):
			if err := set(flags.Lookup(name), value); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	return nil
}

// quotation is where the parser's errors show the file's text, which may be a password.
var quotation = regexp.MustCompile(" (`[^`]*`|'[^']{2,}')")

func parseFile(path string) (*viper.Viper, error) {
	content, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer content.Close()
	var settings, more map[string]any
	decoder := yaml.NewDecoder(content)
	if err := decoder.Decode(&settings); err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New(quotation.ReplaceAllString(err.Error(), ""))
	}
	// Viper's own reader would pass over a second document without a word.
	if err := decoder.Decode(&more); more != nil || err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more than one YAML document: remove the line with ---")
	}
	file := viper.New()
	return file, file.MergeConfigMap(settings)
}

func readFile(flags *pflag.FlagSet, names []string, path string) error {
	file, err := parseFile(path)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(slices.Values(file.AllKeys())) {
		name, near := nearest(key, names)
		switch {
		case !near || name == fileFlag:
			return fmt.Errorf(`unknown setting %q: the keys are the flags that "lepus serve --help" lists`, key)
		case key != name:
			return fmt.Errorf("unknown setting %q: did you mean %q?", key, name)
		case !flags.Changed(name):
			if err := setFromYAML(flags.Lookup(name), file.Get(key)); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	return nil
}

func setFromYAML(flag *pflag.Flag, value any) error {
	switch value := value.(type) {
	case nil:
		return nil
	case string:
		return set(flag, value)
	case []any:
		slice, takesList := flag.Value.(pflag.SliceValue)
		texts, err := cast.ToStringSliceE(value)
		if !takesList || err != nil {
			return errors.New("want " + wanted(flag))
		}
		return slice.Replace(texts)
	default:
		if flag.Value.Type() == "string" { // YAML has already turned 0123 into 83, and 3.10 into 3.1.
			return errors.New("want text: put the value in quotes")
		}
		return set(flag, cast.ToString(value))
	}
}

// set may quote the value, since secrets are plain strings, which cannot fail.
func set(flag *pflag.Flag, text string) error {
	err := flag.Value.Set(text)
	if err == nil {
		flag.Changed = true
		return nil
	}
	if _, standard := standardTypes[flag.Value.Type()]; standard {
		return fmt.Errorf("bad value %q: want %s", text, wanted(flag))
	}
	return fmt.Errorf("bad value %q: %w", text, err)
}

var standardTypes = map[string]string{
	"bool":        "true or false",
	"duration":    "a time with its unit, such as 30s",
	"uint16":      "a whole number from 0 to 65535",
	"uint32":      "a whole number from 0 to 4294967295",
	"uint64":      "a whole number, not negative",
	"stringSlice": "a list of texts",
}

func wanted(flag *pflag.Flag) string {
	if description, standard := standardTypes[flag.Value.Type()]; standard {
		return description
	}
	return "a single value"
}

// nearest finds the setting that given names, however its words are joined.
func nearest(given string, names []string) (name string, near bool) {
	given = strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(given))
	name = slices.MinFunc(names, func(a, b string) int {
		return levenshtein.ComputeDistance(given, a) - levenshtein.ComputeDistance(given, b)
	})
	// Short names lie close to many words that are no typing errors.
	return name, levenshtein.ComputeDistance(given, name) <= min(maxTypo, len(name)/5)
}

func variableOf(name string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}
