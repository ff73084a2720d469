package report

import (
	"fmt"
	"html"
	"io"
	"strings"
)

// The chart's layout, in pixels.
const (
	chartWidth  = 880
	chartMargin = 16
	titleHeight = 64
	rowHeight   = 22
	barLeft     = 180
	longestBar  = 440
)

var barColors = map[string]string{"classic": "#2a78c2", "quorum": "#d9822b"}

// WriteSVG draws a bar for each row: its ratio if two servers were compared, or else its rate.
func (r *Report) WriteSVG(w io.Writer) error {
	title, longest := r.Servers[0]+": messages a second", 1.0
	if r.compares() {
		title = fmt.Sprintf("%s against %s: times better (dashed line: equal)", r.Servers[0], r.Servers[1])
	}
	for _, row := range r.Rows {
		length, _ := r.bar(row)
		longest = max(longest, length)
	}
	bottom := titleHeight + rowHeight*len(r.Rows)
	var svg strings.Builder
	text := func(x float64, y int, attributes, content string) {
		fmt.Fprintf(&svg, "<text x=\"%.0f\" y=\"%d\"%s>%s</text>\n", x, y, attributes, html.EscapeString(content))
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#222">`+"\n",
		chartWidth, bottom+chartMargin)
	svg.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	text(chartMargin, 28, ` font-size="16" font-weight="bold"`, title)
	text(chartMargin, 46, ` fill="#666"`, r.method())
	for i, row := range r.Rows {
		length, label := r.bar(row)
		top, width := titleHeight+rowHeight*i, longestBar*length/longest
		fmt.Fprintf(&svg, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=%q/>\n", barLeft, top, width, rowHeight-6, barColors[row.QueueType])
		text(barLeft-8, top+12, ` text-anchor="end"`, row.Workload+", "+row.QueueType)
		text(barLeft+max(width, longestBar/longest)+6, top+12, "", label)
	}
	if r.compares() {
		fmt.Fprintf(&svg, "<path d=\"M%.1f %dV%d\" stroke=\"#222\" stroke-dasharray=\"3 3\"/>\n", barLeft+longestBar/longest, titleHeight-4, bottom)
	}
	_, err := io.WriteString(w, svg.String()+"</svg>\n")
	return err
}

func (r *Report) bar(row Row) (length float64, label string) {
	label = row.Results[0].figure(row.Latency)
	if !r.compares() {
		return row.Results[0].Rate, label
	}
	return row.Ratio, fmt.Sprintf("%s  (%s vs %s)", row.ratio(), label, row.Results[1].figure(row.Latency))
}
