package tui

import (
	"context"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// chartSpans are how far the charts reach back, in the order of the key.
var chartSpans = []time.Duration{cluster.TrafficSpan, time.Hour, 6 * time.Hour, 24 * time.Hour, 48 * time.Hour}

// charts has the earlier course of what the charts on screen show. Each tells what it wants as it is drawn.
type charts struct {
	span   int // in chartSpans
	loader *loader[map[cluster.Measure]cluster.Trend]
	// wanted are the measures of the last charts that were drawn, and asked those of the last load.
	wanted, asked []cluster.Measure
	drawing       bool
}

func (c *console) widenCharts() {
	c.charts = charts{span: (c.charts.span + 1) % len(chartSpans)}
	c.say(text.Accent.Textf("Charts reach back %s, as far as there are figures.",
		text.Duration(chartSpans[c.charts.span])))
}

// reach is for one frame.
func (c *console) reach() views.Reach {
	c.charts.drawing = false
	if c.present.recorder == nil {
		return views.Reach{}
	}
	return views.Reach{Span: chartSpans[c.charts.span], Until: c.session.Moment().Value, Earlier: c.earlier}
}

func (c *console) earlier(m cluster.Measure) cluster.Trend {
	if !c.charts.drawing {
		c.charts.drawing, c.charts.wanted = true, nil
	}
	if !slices.Contains(c.charts.wanted, m) {
		c.charts.wanted = append(c.charts.wanted, m)
	}
	if c.charts.loader == nil {
		return nil
	}
	return c.charts.loader.value[m]
}

// chartsVersion changes when a chart that was drawn would look otherwise.
func (c *console) chartsVersion() [2]int {
	if c.charts.loader == nil {
		return [2]int{c.charts.span}
	}
	return [2]int{c.charts.span, c.charts.loader.version}
}

// loadCharts follows a frame. A chart's own trend covers the last minutes, so the rest is seldom read again.
func (c *console) loadCharts() {
	const again = 2 * time.Minute
	ch := &c.charts
	if !ch.drawing || c.cluster.Timeline == nil { // the recorder has yet to find the history
		return
	} else if ch.loader == nil {
		ch.loader = new(loader[map[cluster.Measure]cluster.Trend])
	}
	known := slices.Equal(ch.wanted, ch.asked) && (c.inPast() || c.now().Sub(ch.loader.ended) < again)
	archive, err := c.session.Archive()
	if known || ch.loader.busy() || err != nil {
		return
	}
	ch.asked = ch.wanted
	measures, span, past := ch.wanted, chartSpans[ch.span], c.session.Moment()
	ch.loader.load(c, func(ctx context.Context) (map[cluster.Measure]cluster.Trend, error) {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // samples hang beside a frozen node
		defer cancel()
		return archive.Trends(ctx, measures, span, past), nil
	})
}
