package ops

import (
	"fmt"
	"math"

	"github.com/syncer/syncer/internal/value"
)

// span is Skip: the part of a window's rows that is visible. A window holds the rows before the offset
// like any others, so an OFFSET costs what a LIMIT of offset+limit would.
type span struct {
	offset, limit int
	// capacity is offset+limit and a little slack, which lets most removals go by without a refill.
	capacity int
}

const maxSlack = 100

func newSpan(p *Partition, maxRows int) (span, error) {
	// One row past the limit is enough to fail on, and clamping there rules out overflow.
	limit, err := Count(p.operands[p.node.Limit], maxRows+1, maxRows+1)
	if err != nil || limit == 0 {
		return span{}, err
	}
	offset, err := Count(p.operands[p.node.Offset], 0, maxRows+1)
	s := span{offset: offset, limit: limit, capacity: math.MaxInt32}
	if p.node.Window != TakeAll {
		s.capacity = s.need() + min(2+s.need()/4, maxSlack)
	}
	return s, err
}

// Count returns a LIMIT or an OFFSET, at most most. NULL and negative numbers give unset.
func Count(v value.Value, unset, most int) (int, error) {
	switch n := v.Real(); {
	case !v.IsNull() && (!v.IsNumber() || n != math.Trunc(n) || v.Kind() == value.KindReal && math.Abs(n) >= 1<<63):
		return 0, fmt.Errorf("a LIMIT or OFFSET must be an integer or null, not %.40s", v)
	case v.IsNull() || n < 0:
		return unset, nil
	default:
		return int(min(n, float64(most))), nil
	}
}

// need is how many rows a window must hold, if there are that many.
func (s span) need() int { return s.offset + s.limit }

// skipped is how many of that many held rows are hidden before the visible ones.
func (s span) skipped(held int) int { return min(held, s.offset) }
