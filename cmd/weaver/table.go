package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
)

// table is rows of text under a header.
type table [][]string

func newTable(header ...string) *table { return &table{header} }

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// String aligns the columns. An empty cell shows as -, so that none seems to shift.
func (t *table) String() string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range *t {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // a strings.Builder cannot fail
	return out.String()
}

// printSection writes the table and a blank line, unless it has no rows.
func (t *table) printSection(w io.Writer) {
	if len(*t) > 1 {
		fmt.Fprintln(w, t)
	}
}

// printable quotes text that could break a table or drive a terminal.
func printable(text string) string {
	if text == "" {
		return "-"
	}
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
