package report

import (
	"fmt"
	"image/color"
	"math"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Each engine has a shape as well as a colour.
var glyphs = map[string]draw.GlyphStyle{
	OneNode:    {Radius: 4, Shape: draw.CircleGlyph{}, Color: color.RGBA{0x00, 0x72, 0xb2, 0xff}},
	ThreeNodes: {Radius: 4, Shape: draw.RingGlyph{}, Color: color.RGBA{0x00, 0x72, 0xb2, 0xff}},
	DuckDB:     {Radius: 4, Shape: draw.BoxGlyph{}, Color: color.RGBA{0xe6, 0x9f, 0x00, 0xff}},
	Trino:      {Radius: 4, Shape: draw.PyramidGlyph{}, Color: color.RGBA{0xcc, 0x79, 0xa7, 0xff}},
	Spark:      {Radius: 4, Shape: draw.CrossGlyph{}, Color: color.RGBA{0x44, 0x44, 0x44, 0xff}},
}

// chart draws each query's time on each engine, on a logarithmic scale.
func (r *Results) chart(path string) error {
	runs := r.find(charted...)
	if len(runs) == 0 {
		return nil
	}
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	p := plot.New()
	p.Title.Text, p.Y.Label.Text = fmt.Sprintf("TPC-H at scale %g (lower is faster)", r.Scale), "Milliseconds"
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{Y: 0xdd}, color.Gray{Y: 0xee}
	p.Add(grid)
	var names []string
	for _, query := range runs[0].Queries {
		names = append(names, query.Name)
	}
	for _, run := range runs {
		var points plotter.XYs
		for x, name := range names {
			if query, ok := run.answer(name); ok {
				points = append(points, plotter.XY{X: float64(x), Y: query.ms()})
			}
		}
		scatter, err := plotter.NewScatter(points)
		if err != nil {
			return err
		}
		scatter.GlyphStyle = glyphs[run.Name]
		p.Add(scatter)
		p.Legend.Add(run.Name, scatter)
	}
	p.NominalX(names...)
	p.X.Min, p.X.Max = -0.5, float64(len(names))*1.2 // the legend goes to the right of the last query
	p.Legend.Top, p.Legend.Padding = true, 4
	var ticks plot.ConstantTicks
	for power := math.Floor(math.Log10(p.Y.Min)); power < math.Log10(p.Y.Max)+1; power++ {
		ticks = append(ticks, plot.Tick{Value: math.Pow(10, power), Label: humanize.Commaf(math.Pow(10, power))})
	}
	p.Y.Scale, p.Y.Tick.Marker, p.Y.Min, p.Y.Max = plot.LogScale{}, ticks, ticks[0].Value, ticks[len(ticks)-1].Value
	return p.Save(11*vg.Inch, 4.5*vg.Inch, path)
}
