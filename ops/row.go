package ops

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"github.com/syncer/syncer/internal/value"
)

// Piece is one step in writing a row as JSON: Text, and then the cell or child at Index.
type Piece struct {
	Text   string
	Format Format
	Index  int
	// Otherwise is what One writes when the child has no row or its value is null.
	Otherwise string
}

// Format says how a Piece is written.
type Format uint8

// The formats.
const (
	Nothing Format = iota // Only the text.
	Plain                 // A cell in its wire form.
	Element               // The same, inside JSON that SQLite would have built, which can hold no blob.
	JSON                  // A cell whose text is JSON.
	List                  // The same, for an array whose elements count as rows.
	Array                 // A child's visible rows.
	One                   // A child's first visible row.
)

var errBlobInJSON = errors.New("JSON cannot hold BLOB values")

// row is a held row. It keeps its sort key and its JSON, and none of the values that they came from.
type row struct {
	key    string
	out    *value.Object
	nested int      // Rows inside its own cells.
	links  []string // Its key under each Link.
	nest   *nest    // Nil if the node has no children.
}

func (r *row) size() int {
	const overhead = 128
	size := overhead + len(r.key) + len(r.out.JSON)
	if r.nest != nil {
		size += len(r.nest.template)
	}
	return size
}

// newRow keeps nothing of the cells slice.
func (n *node) newRow(env *Env, p *Partition, cells value.Row) (*row, error) {
	buffer := appendKey(env.buffer[:0], n.Order, cells)
	keyEnd := len(buffer)
	buffer = appendKey(buffer, n.Key, cells)
	idEnd := len(buffer)
	buffer, nested, err := AppendRow(buffer, n.Shape, cells)
	if env.buffer = buffer; err != nil {
		return nil, err
	}
	all := string(buffer)
	r := &row{key: all[:keyEnd], out: &value.Object{ID: all[keyEnd:idEnd]}, nested: nested}
	if len(n.children) == 0 {
		r.out.JSON = all[idEnd:]
	} else {
		r.nest = n.newNest(p, all[idEnd:], cells)
	}
	if n.Source != nil && n.Source.Order != nil {
		return r, nil // Its old image gives its sort key, so it is never dropped by link.
	}
	for i, link := range n.Links {
		key, err := link.key(env, i, pick(cells, link.Cells))
		if err != nil {
			return nil, err
		}
		r.links = append(r.links, key)
	}
	return r, nil
}

// hole stands where a child's JSON goes. No JSON text contains it.
const hole = "\x00"

// AppendRow writes cells as JSON, leaving a hole for each child. It also counts the rows inside them.
func AppendRow(out []byte, shape []Piece, cells value.Row) (_ []byte, nested int, _ error) {
	for _, piece := range shape {
		out = append(out, piece.Text...)
		switch piece.Format {
		case Nothing:
		case Array, One:
			out = append(out, hole...)
		case Element:
			if cells[piece.Index].Kind() == value.KindBlob {
				return out, 0, errBlobInJSON
			}
			fallthrough
		case Plain:
			out = cells[piece.Index].AppendJSON(out)
		case JSON, List:
			start := len(out)
			if out = appendAsJSON(out, cells[piece.Index]); piece.Format == List {
				nested += value.CountElements(string(out[start:]))
			}
		}
	}
	return out, nested, nil
}

// appendAsJSON writes text that is JSON as itself. Anything else, such as the fallback of a coalesce, is
// an ordinary value.
func appendAsJSON(out []byte, v value.Value) []byte {
	buffer := bytes.NewBuffer(out)
	if v.Kind() != value.KindText || json.Compact(buffer, []byte(strings.ToValidUTF8(v.Bytes(), "\ufffd"))) != nil {
		return v.AppendJSON(out)
	}
	return buffer.Bytes()
}
