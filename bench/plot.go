package main

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// marks are one contender's medians, with whiskers to its lowest and highest round.
type marks struct {
	plotter.XYs
	plotter.XErrors
}

// plot draws each load's first figure as a ratio to default HAProxy or,
// without it, to the last contender.
func (b *bench) plot(results []result, file string) error {
	baseline := b.contenders[len(b.contenders)-1].name
	if slices.ContainsFunc(b.contenders, func(c contender) bool { return c.name == haproxy }) {
		baseline = haproxy
	}
	p := plot.New()
	p.Title.Text = "Ratio to " + baseline + ": median and range (lower is better, except for MiB/s)"
	p.Legend.Top = true
	p.Add(plotter.NewGrid())

	var rows plot.ConstantTicks
	for i, r := range results {
		rows = append(rows, plot.Tick{Value: -float64(i), Label: r.load.name + ", " + r.load.table.metrics[0].name})
	}
	for i, c := range b.contenders {
		var m marks
		offset := 0.6 * ((float64(i)+0.5)/float64(len(b.contenders)) - 0.5)
		for j, r := range results {
			ratios := r.ratios(r.load.table.metrics[0], c.name, baseline)
			// Noise can make an added latency negative, which a logarithmic axis cannot show.
			if ratios == nil || !(slices.Min(ratios) > 0) || math.IsInf(slices.Max(ratios), 0) {
				continue
			}
			low, median, high := spread(ratios)
			m.XYs = append(m.XYs, plotter.XY{X: median, Y: rows[j].Value - offset})
			m.XErrors = append(m.XErrors, struct{ Low, High float64 }{median - low, high - median})
		}
		if err := m.draw(p, c.name, i); err != nil {
			return err
		}
	}

	p.X.Scale = plot.LogScale{}
	p.X.Min, p.X.Max = min(p.X.Min, 0.5)/1.1, max(p.X.Max, 2)*1.1
	var doublings plot.ConstantTicks
	for x := math.Exp2(math.Ceil(math.Log2(p.X.Min))); x <= p.X.Max; x *= 2 {
		doublings = append(doublings, plot.Tick{Value: x, Label: strconv.FormatFloat(x, 'g', 4, 64)})
	}
	p.X.Tick.Marker, p.Y.Tick.Marker = doublings, rows
	p.Y.Min, p.Y.Max = 0.5-float64(len(rows)), 0.5+0.6*float64(len(b.contenders)) // with room for the legend
	return p.Save(10*vg.Inch, vg.Inch+vg.Length(p.Y.Max-p.Y.Min)*vg.Inch/3, file)
}

func (m marks) draw(p *plot.Plot, name string, style int) error {
	if m.XYs == nil {
		return nil
	}
	dots, err := plotter.NewScatter(m)
	if err != nil {
		return err
	}
	whiskers, err := plotter.NewXErrorBars(m)
	if err != nil {
		return err
	}
	dots.Shape, dots.Color = draw.CircleGlyph{}, plotutil.DarkColors[style%len(plotutil.DarkColors)]
	whiskers.Color, whiskers.CapWidth = dots.Color, 0
	p.Add(whiskers, dots)
	p.Legend.Add(name, dots)
	return nil
}
