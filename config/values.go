package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Size is a number of bytes, written like 512MiB, 1Gi, 2GB or 1048576.
type Size int64

// Set implements pflag.Value.
func (s *Size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	// The library drops commas, which would turn a decimal 1,5GiB into 15.
	if err != nil || bytes > math.MaxInt64 || strings.Contains(text, ",") {
		return errors.New("want a size such as 512MiB or 1.5GiB")
	}
	*s = Size(bytes)
	return nil
}

func (s Size) String() string {
	if s == 0 {
		return "0"
	}
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(s)))
}

// Type implements pflag.Value.
func (Size) Type() string { return "size" }

// Address is a host and port. It is empty for a listener that is off.
type Address string

// Set implements pflag.Value.
func (a *Address) Set(text string) error {
	if text == "off" || text == "" {
		*a = ""
		return nil
	}
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return errors.New("want host:port, such as 127.0.0.1:5672, or :5672 for every interface")
	}
	*a = Address(text)
	return nil
}

func (a Address) String() string { return string(a) }

// Type implements pflag.Value.
func (Address) Type() string { return "address" }

// choice is a flag that takes one of a few words.
type choice[Word ~string] struct {
	value   *string
	allowed []Word
}

// choose sets value to the first allowed word, which is the default.
func choose[Word ~string](value *string, allowed ...Word) choice[Word] {
	*value = string(allowed[0])
	return choice[Word]{value, allowed}
}

func (c choice[Word]) Set(text string) error {
	if text = strings.ToLower(text); !slices.Contains(c.allowed, Word(text)) {
		return fmt.Errorf("want one of %s", list(c.allowed))
	}
	*c.value = text
	return nil
}

func (c choice[Word]) String() string { return *c.value }

func (choice[Word]) Type() string { return "word" }

func list[Word ~string](words []Word) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, ", ")
}
