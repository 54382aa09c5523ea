package source

import (
	"context"
	"errors"
	"slices"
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

// Read offers apply every commit made before the call, as one update. It does not call apply if there
// is none, unless whole is set. After an error, the next Read offers those commits again.
func (s *Source) Read(ctx context.Context, whole bool, apply func(page.Update) error) error {
	started := time.Now()
	err := s.maintain(ctx)
	if s.rescan = s.rescan || whole; err == nil && s.take() {
		err = s.offer(ctx, apply)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.behind(s.link == nil)
		s.notBefore = time.Now().Add(max(quiet, restFactor*time.Since(started)))
		return err
	}
	if s.notBefore = (time.Time{}); s.rescan {
		s.notBefore = time.Now().Add(restFactor * time.Since(started))
	}
	s.taken, s.rescan, s.applying = s.taken[:0], false, time.Time{}
	return nil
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

func (s *Source) offer(ctx context.Context, apply func(page.Update) error) error {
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
	if err := apply(u); err != nil {
		return err
	}
	s.count = u.Count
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
			return page.Update{Size: header.Size(), Count: count, Whole: gap}, nil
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
	stream := func(visit page.Visitor) error {
		for _, number := range numbers {
			if err := s.readRange(number, number, visit); err != nil {
				return err
			}
		}
		return nil
	}
	if len(numbers)*u.Size > maxBuffered {
		return stream, nil
	}
	s.contents = s.contents[:0]
	err := stream(func(_ uint32, data []byte) error {
		s.contents = append(s.contents, data...)
		return nil
	})
	s.end()
	return func(visit page.Visitor) error {
		for i, number := range numbers {
			if err := visit(number, s.contents[i*u.Size:][:u.Size]); err != nil {
				return err
			}
		}
		return nil
	}, err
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

// ErrUnsure means that a Sample could not tell which pages have changed since the last update.
var ErrUnsure = errors.New("the database needs a rescan")

// Sample visits those of about that many bytes of pages, from first on, that should be just as the
// last update left them. It returns the page to go on from, which is 1 after the end.
func (s *Source) Sample(ctx context.Context, first uint32, bytes int, visit page.Visitor) (uint32, error) {
	if !s.certain() {
		return first, ErrUnsure
	}
	s.link.conn.DropCache() // The point is to see what is on disk.
	u, err := s.begin(ctx)
	defer s.end()
	if err != nil {
		return first, err
	}
	count := min(s.count, u.Count)
	last := min(count, first+uint32(bytes/u.Size))
	err = s.readRange(first, last, func(number uint32, data []byte) error {
		if _, changed := slices.BinarySearch(s.numbers, number); changed || u.Whole {
			return nil
		}
		return visit(number, data)
	})
	if err == nil && (u.Whole || !s.certain()) {
		err = ErrUnsure
	}
	if last == count {
		last = 0
	}
	return last + 1, err
}

func (s *Source) certain() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.check() && !s.gap && !s.rescan
}
