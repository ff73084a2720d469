package management

import (
	"cmp"
	"fmt"
	"iter"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	defaultPageSize = 100
	// MaxPageSize is the size of the largest page, as in RabbitMQ.
	MaxPageSize = 500
)

var errBadPaging = badRequest("Pagination parameters are invalid")

type page struct {
	TotalCount    int `json:"total_count"`
	FilteredCount int `json:"filtered_count"`
	ItemCount     int `json:"item_count"`
	Page          int `json:"page"`
	PageSize      int `json:"page_size"`
	PageCount     int `json:"page_count"`
	Items         any `json:"items"`
}

// collect returns the forms of the objects that pass keep.
func collect[Object, Form any](objects iter.Seq[Object], keep func(Object) bool, form func(Object) Form) []Form {
	forms := []Form{}
	for object := range objects {
		if keep(object) {
			forms = append(forms, form(object))
		}
	}
	return forms
}

func all[T any](T) bool { return true }

func same[T any](item T) T { return item }

// list answers with items, by the query's sort, columns, and page with its name filter.
func list[T any](c *call, items []T) error {
	if items == nil {
		items = []T{}
	}
	sortBy(items, c.query.Get("sort"))
	if c.asks("sort_reverse") {
		slices.Reverse(items)
	}
	if !c.query.Has("page") {
		return reply(c, items)
	}
	p, err := c.paging()
	if err != nil {
		return err
	}
	matches, err := c.nameFilter()
	if err != nil {
		return err
	}
	p.TotalCount = len(items)
	items = slices.DeleteFunc(items, func(item T) bool { return !matches(sortKeyAt(item, "name").text) })
	p.FilteredCount = len(items)
	p.PageCount = (len(items) + p.PageSize - 1) / p.PageSize
	if p.Page > max(p.PageCount, 1) {
		reason := fmt.Sprintf("Page out of range, page: %d page size: %d, len: %d", p.Page, p.PageSize, len(items))
		return &failure{http.StatusBadRequest, "page_out_of_range", reason}
	}
	items = items[(p.Page-1)*p.PageSize : min(p.Page*p.PageSize, len(items))]
	p.ItemCount, p.Items = len(items), c.columns().pick(items)
	return write(c, http.StatusOK, p)
}

func (c *call) paging() (page, error) {
	index, err := strconv.Atoi(c.query.Get("page"))
	size, sizeErr := strconv.Atoi(cmp.Or(c.query.Get("page_size"), strconv.Itoa(defaultPageSize)))
	if err != nil || sizeErr != nil {
		return page{}, errBadPaging
	}
	if index < 1 || size < 1 || size > MaxPageSize {
		reason := fmt.Sprintf("Invalid pagination parameters: page number %d, page size %d", index, size)
		return page{}, &failure{http.StatusBadRequest, "invalid_pagination_parameters", reason}
	}
	return page{Page: index, PageSize: size}, nil
}

// nameFilter ignores case, as RabbitMQ does.
func (c *call) nameFilter() (func(string) bool, error) {
	wanted := c.query.Get("name")
	if !c.asks("use_regex") {
		wanted = regexp.QuoteMeta(wanted)
	}
	pattern, err := topology.CompilePattern(wanted)
	if err != nil {
		return nil, errBadPaging
	}
	// A flag in front hides a look-ahead from the compiler; such a pattern minds case.
	if caseless, err := topology.CompilePattern("(?i)" + wanted); err == nil {
		pattern = caseless
	}
	return pattern.Matches, nil
}

// sortKey orders absent fields first, then numbers, then texts.
type sortKey struct {
	rank   int
	number float64
	text   string
}

func sortKeyAt[T any](item T, path string) sortKey {
	value := reflect.ValueOf(item)
	for name := range strings.SplitSeq(path, ".") {
		value = field(value, name)
	}
	switch value = plain(value); {
	case value.CanInt():
		return sortKey{rank: 1, number: float64(value.Int())}
	case value.CanUint():
		return sortKey{rank: 1, number: float64(value.Uint())}
	case value.CanFloat():
		return sortKey{rank: 1, number: value.Float()}
	case value.Kind() == reflect.Bool:
		return sortKey{rank: 2, text: strconv.FormatBool(value.Bool())}
	case value.Kind() == reflect.String:
		return sortKey{rank: 2, text: value.String()}
	default:
		return sortKey{}
	}
}

// sortBy keeps the order of equal items, which arrive by vhost and name.
func sortBy[T any](items []T, path string) {
	if path == "" {
		return
	}
	keys, order := make([]sortKey, len(items)), make([]int, len(items))
	for i, item := range items {
		keys[i], order[i] = sortKeyAt(item, path), i
	}
	slices.SortFunc(order, func(i, j int) int {
		a, b := &keys[i], &keys[j]
		return cmp.Or(a.rank-b.rank, cmp.Compare(a.number, b.number), strings.Compare(a.text, b.text), i-j)
	})
	unsorted := slices.Clone(items)
	for to, from := range order {
		items[to] = unsorted[from]
	}
}
