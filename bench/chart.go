package main

import (
	"bytes"
	"fmt"
	"html"
	"slices"
	"strings"
)

const (
	chartWidth  = 720
	chartMargin = 20
	labelWidth  = 150
	longestBar  = 440
	lineHeight  = 22

	ourColour, peerColour = "#0b7285", "#adb5bd"
)

func (f figure) isAgainstPeer() bool {
	return slices.ContainsFunc([]string{"rindled", "Rindle", "Zero"}, func(p string) bool { return strings.HasPrefix(f.baseline, p) })
}

// chart draws the figures that have a peer for their baseline: a group of bars for each measure, on a
// linear scale of its own.
func chart(figures []figure) []byte {
	var groups [][]figure
	for _, f := range figures {
		switch last := len(groups) - 1; {
		case !f.isAgainstPeer():
		case last >= 0 && groups[last][0].name == f.name:
			groups[last] = append(groups[last], f)
		default:
			groups = append(groups, []figure{f})
		}
	}
	c := canvas{y: chartMargin}
	for _, group := range groups {
		c.group(group)
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="system-ui, sans-serif" font-size="13" fill="#212529" role="img">
<title>Syncer beside its peers. Shorter bars are better.</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, chartWidth, c.y, c.Bytes())
}

// canvas is drawn from the top down.
type canvas struct {
	bytes.Buffer
	y int
}

func (c *canvas) group(figures []figure) {
	first, largest := figures[0], figures[0].ours
	for _, f := range figures {
		largest = max(largest, f.theirs)
	}
	c.text(chartMargin, "bold", first.name)
	c.y += lineHeight
	c.bar("Syncer", first.ours, largest, first.unit, ourColour)
	for _, f := range figures {
		c.bar(f.baseline, f.theirs, largest, f.unit, peerColour)
	}
	c.y += lineHeight / 2
}

func (c *canvas) bar(label string, amount, largest float64, unit, colour string) {
	const left, thickness, gap = chartMargin + labelWidth, 16, 6
	length := max(1, int(longestBar*amount/largest))
	c.text(chartMargin, "normal", label)
	fmt.Fprintf(c, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", left, c.y, length, thickness, colour)
	c.text(left+length+gap, "normal", number(amount)+" "+unit)
	c.y += lineHeight
}

func (c *canvas) text(x int, weight, text string) {
	const baseline = 13
	fmt.Fprintf(c, `<text x="%d" y="%d" font-weight="%s">%s</text>`+"\n", x, c.y+baseline, weight, html.EscapeString(text))
}
