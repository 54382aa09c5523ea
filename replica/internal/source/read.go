package source

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/syncer/syncer/replica/internal/page"
	"github.com/syncer/syncer/replica/internal/wal"
)

const (
	// maxBuffered is the largest update that is read into memory, so that the snapshot can end before
	// it is applied. While a snapshot is open the application's WAL cannot start again.
	maxBuffered = 8 << 20
	// restFactor times the length of a rescan or a failed Read passes before Ready fires again.
	restFactor = 3
)

// Copy is what a Source keeps up to date.
type Copy interface {
	// Sound reports whether the copy is as the last update left it. If not, the next is Whole.
	Sound() bool
	// Holds reports whether the copy's page is the same.
	Holds(number uint32, data []byte) bool
	Apply(context.Context, page.Update) error
}

// Read applies every commit made before the call to the copy, as one update, and reports whether that
// took a pass over every page. After an error, the next Read offers those commits again.
func (s *Source) Read(ctx context.Context, to Copy) (rescanned bool, err error) {
	started := time.Now()
	if !to.Sound() {
		s.rescan, s.count = true, 0
	}
	if err = s.maintain(ctx); err == nil && s.take() {
		if rescanned = s.rescan; rescanned {
			err = s.narrow(ctx, to)
		}
		if err == nil {
			err = s.offer(ctx, to)
		}
	}
	rescanned = rescanned || s.rescan
	s.finish(time.Since(started), rescanned, err)
	return rescanned && err == nil, err
}

func (s *Source) finish(took time.Duration, rescanned bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failing = err != nil; s.failing {
		s.behind(s.link == nil)
		s.notBefore = time.Now().Add(max(quiet, restFactor*took))
		return
	}
	if rescanned {
		s.notBefore = time.Now().Add(restFactor * took)
	}
	s.taken, s.rescan, s.applying = s.taken[:0], false, time.Time{}
}

// take moves what has been learnt so far into the owner's hands, and reports whether there is work.
// Only these hints and this gap, which are older than the coming snapshot, may be forgotten after it.
func (s *Source) take() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	torn := !s.look()
	s.taken = append(s.taken, s.hints...)
	if s.rescan = s.rescan || s.gap || len(s.taken) > wal.MaxHints; s.rescan {
		s.taken = s.taken[:0]
	}
	if s.applying.IsZero() {
		s.applying = s.waiting
	}
	s.hints, s.gap, s.waiting = s.hints[:0], false, time.Time{}
	return torn || s.rescan || len(s.taken) > 0
}

func (s *Source) offer(ctx context.Context, to Copy) error {
	u, err := s.begin(ctx)
	defer s.end()
	if err != nil {
		return err
	}
	s.rescan = s.rescan || u.Whole
	if u.Whole = s.rescan; u.Whole {
		u.Pages = func(visit page.Visitor) error { return s.readRange(1, u.Count, visit) }
	} else if u.Pages, err = s.hinted(u); err != nil {
		return err
	}
	if err := to.Apply(ctx, u); err != nil {
		return err
	}
	s.count, s.size = u.Count, u.Size
	return nil
}

// begin opens a snapshot, and leaves in s.numbers every page that may differ between the last update
// and it. The update that it returns is Whole if that list may be short, and has no Pages yet.
func (s *Source) begin(ctx context.Context) (page.Update, error) {
	const attempts = 100
	for range attempts {
		if err := s.link.conn.Exec("BEGIN"); err != nil {
			return page.Update{}, explain(s.name, err)
		}
		header, count, err := page.Measure(s.link.conn)
		if err != nil {
			return page.Update{}, explain(s.name, err)
		}
		// The hints must reach past the moment that the snapshot opened.
		s.mu.Lock()
		seen, gap := s.look(), s.gap
		s.numbers = append(append(s.numbers[:0], s.taken...), s.hints...)
		s.mu.Unlock()
		if seen {
			slices.Sort(s.numbers)
			s.numbers = slices.Compact(s.numbers)
			return page.Update{Size: header.Size(), Count: count, Whole: gap || header.Size() != s.size}, nil
		}
		if s.end(); ctx.Err() != nil {
			return page.Update{}, ctx.Err()
		}
	}
	return page.Update{}, explain(s.name, wal.ErrTorn)
}

// end closes the snapshot, if it is open.
func (s *Source) end() {
	if s.link.conn.InTransaction() {
		_ = s.link.conn.Exec("COMMIT") // It wrote nothing.
	}
}

// hinted returns the Pages of an update that is not Whole.
func (s *Source) hinted(u page.Update) (func(page.Visitor) error, error) {
	end, _ := slices.BinarySearch(s.numbers, min(s.count, u.Count)+1)
	numbers := s.numbers[:end]
	for number := s.count + 1; number <= u.Count; number++ {
		numbers = append(numbers, number)
	}
	if len(numbers)*u.Size > maxBuffered {
		return func(visit page.Visitor) error { return s.readEach(numbers, visit) }, nil
	}
	return s.buffer(numbers, u.Size)
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// recycle lets go of a buffer that a burst left large, which the audit's small reads would keep for ever.
func recycle(buffer *[]byte) {
	const small = 1 << 20
	if cap(*buffer) <= max(small, 4*len(*buffer)) {
		buffers.Put(buffer)
	}
}

// buffer reads pages into memory and ends the snapshot. They may be visited once.
func (s *Source) buffer(numbers []uint32, size int) (func(page.Visitor) error, error) {
	contents := buffers.Get().(*[]byte)
	*contents = slices.Grow((*contents)[:0], len(numbers)*size)
	err := s.readEach(numbers, func(_ uint32, data []byte) error {
		*contents = append(*contents, data...)
		return nil
	})
	s.end()
	return func(visit page.Visitor) error {
		defer recycle(contents)
		for i, number := range numbers {
			if err := visit(number, (*contents)[i*size:][:size]); err != nil {
				return err
			}
		}
		return nil
	}, err
}

func (s *Source) readEach(numbers []uint32, visit page.Visitor) error {
	for _, number := range numbers {
		if err := s.readRange(number, number, visit); err != nil {
			return err
		}
	}
	return nil
}

// readRange passes a visitor's error on as it is.
func (s *Source) readRange(first, last uint32, visit page.Visitor) error {
	var visitErr error
	for number := first; number <= last; number++ {
		err := page.Read(s.link.conn, number, func(number uint32, data []byte) error {
			visitErr = visit(number, data)
			return nil
		})
		if err != nil {
			return explain(s.name, err)
		}
		if visitErr != nil {
			return visitErr
		}
	}
	return nil
}
