package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// markdown has a table for each kind of load, and then what was not measured.
func (b *bench) markdown(results []result) string {
	pinning := "Nothing was pinned"
	if b.onProxyCPU != nil {
		pinning = fmt.Sprintf("The proxy had core %d, and the load and the broker core %d", b.proxyCPU, b.loadCPU)
	}
	lines := []string{fmt.Sprintf(
		"Median (lowest to highest) of %d interleaved rounds, of %s each on the stub. A ratio is the median of the rounds' ratios. %s, of %d on %s/%s.",
		b.rounds, b.duration, pinning, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)}

	for _, t := range tables {
		var rows []string
		for _, r := range results {
			for _, c := range b.contenders {
				if r.load.table == t && r.samples[c.name] != nil {
					rows = append(rows, row(r.cells(c.name)))
				}
			}
		}
		if rows != nil {
			head := t.head()
			lines = append(lines, "", "## "+t.title, "", row(head), row(slices.Repeat([]string{"---"}, len(head))))
			lines = append(lines, rows...)
		}
	}

	var gaps []string
	for _, r := range results {
		if r.err != nil {
			cause, _, _ := strings.Cut(r.err.Error(), "\n")
			gaps = append(gaps, "- FAILED: "+cause)
		}
	}
	for _, c := range b.contenders {
		if slices.ContainsFunc(results, func(r result) bool { return r.load.operation == nil && !c.takes(r.load) }) {
			gaps = append(gaps, fmt.Sprintf("- %s is set up only for the loads that have a row for it", c.name))
		}
	}
	if gaps != nil {
		lines = append(append(lines, "", "## Not measured", ""), gaps...)
	}
	return strings.Join(lines, "\n") + "\n"
}

func (t *table) head() []string {
	cells := []string{"load", "contender"}
	for _, m := range t.metrics {
		cells = append(cells, m.name)
		for _, baseline := range m.ratiosTo {
			cells = append(cells, "÷ "+baseline)
		}
	}
	return cells
}

func (r result) cells(contender string) []string {
	cells := []string{r.load.name, contender}
	for _, m := range r.load.table.metrics {
		cells = append(cells, figureCell(r.values(m, contender)))
		for _, baseline := range m.ratiosTo {
			cells = append(cells, ratioCell(r.ratios(m, contender, baseline)))
		}
	}
	return cells
}

func figureCell(values []float64) string {
	if values == nil {
		return ""
	}
	low, median, high := spread(values)
	d := decimals(median)
	return fmt.Sprintf("%.*f (%.*f to %.*f)", d, median, d, low, d, high)
}

func ratioCell(ratios []float64) string {
	if ratios == nil {
		return ""
	}
	_, median, _ := spread(ratios)
	return fmt.Sprintf("%.2f", median)
}

func row(cells []string) string { return "| " + strings.Join(cells, " | ") + " |" }
