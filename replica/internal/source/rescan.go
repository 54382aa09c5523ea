package source

import (
	"context"
	"errors"
	"slices"

	"github.com/syncer/syncer/replica/internal/page"
)

const (
	// smallFile is the largest database that is always rescanned under one snapshot.
	smallFile = 16 << 20
	// stride is how much of a larger one is read under each.
	stride = 1 << 20
)

// narrow turns a gap into hints, by comparing the database with the copy a stride at a time. One
// snapshot over a large file would last seconds, and a busy application's WAL would grow all that
// while. A page that changes after its turn is hinted at as usual, unless there is another gap: then
// the rescan is left to one snapshot after all, which is sure to finish.
func (s *Source) narrow(ctx context.Context, to Copy) error {
	if int64(s.count)*int64(s.size) <= smallFile {
		return nil
	}
	differing := []uint32{1} // The copy's header is not the source's, so it cannot say.
	for next := uint32(2); next <= s.count; {
		var err error
		next, err = s.visitStride(ctx, next, stride, func(number uint32, data []byte) error {
			if !to.Holds(number, data) {
				differing = append(differing, number)
			}
			return nil
		})
		if errors.Is(err, ErrUnsure) {
			return nil
		} else if err != nil {
			return err
		}
	}
	s.taken, s.rescan = differing, false
	return nil
}

// ErrUnsure means that it is not known which pages have changed since the last update.
var ErrUnsure = errors.New("the database needs a rescan")

// Sample visits those of about that many bytes of pages, from first on, that should be just as the
// last update left them. It returns the page to go on from, which is 1 after the end.
func (s *Source) Sample(ctx context.Context, first uint32, bytes int, visit page.Visitor) (uint32, error) {
	if s.rescan || !s.certain() {
		return first, ErrUnsure
	}
	s.link.conn.DropCache() // The point is to see what is on disk.
	next, err := s.visitStride(ctx, first, bytes, visit)
	if err == nil && !s.certain() {
		err = ErrUnsure
	}
	if next > s.count {
		next = 1
	}
	return next, err
}

// visitStride visits the pages of one stride that no hint names, after its snapshot has ended. It
// returns the first page of the next.
func (s *Source) visitStride(ctx context.Context, first uint32, bytes int, visit page.Visitor) (uint32, error) {
	u, err := s.begin(ctx)
	defer s.end()
	if err != nil {
		return first, err
	}
	if u.Whole {
		return first, ErrUnsure
	}
	next := first + uint32(bytes/u.Size)
	var numbers []uint32
	for number := first; number < next && number <= min(s.count, u.Count); number++ {
		if _, hinted := slices.BinarySearch(s.numbers, number); !hinted {
			numbers = append(numbers, number)
		}
	}
	pages, err := s.buffer(numbers, u.Size)
	if err != nil {
		return first, err
	}
	return next, errors.Join(pages(visit), ctx.Err())
}

func (s *Source) certain() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.check() && !s.gap
}
