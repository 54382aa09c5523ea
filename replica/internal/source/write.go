package source

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/syncer/syncer/internal/sqlite"
)

// replacementPatience is how long a write waits for a new file to be attached.
const replacementPatience = 2 * time.Second

var errDetached = errors.New("the database is missing or is being replaced")

// Write lends fn a read-write connection to the file that is at the path now, one caller at a time.
func (s *Source) Write(ctx context.Context, fn func(*sqlite.Conn) error) error {
	for deadline := time.Now().Add(replacementPatience); ; {
		if ran, err := s.tryWrite(ctx, fn); ran || !errors.Is(err, errDetached) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s: %w", s.name, errDetached)
		}
		notify(s.ready)
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

func (s *Source) tryWrite(ctx context.Context, fn func(*sqlite.Conn) error) (ran bool, err error) {
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	if err := s.openWriter(); err != nil {
		return false, err
	}
	defer s.tidyWriter()
	return true, fn(s.writer)
}

func (s *Source) openWriter() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("the replica is closed")
	}
	if s.check(); s.link == nil || s.stale {
		return errDetached
	}
	if s.writer != nil {
		return nil
	}
	if s.writer, err = sqlite.Open(s.link.path, sqlite.ReadWrite); err != nil {
		return explain(s.name, err)
	}
	s.writer.SetBusyTimeout(lockPatience)
	// Reading joins the WAL, which is what Alone counts.
	err = explain(s.name, s.writer.Script("PRAGMA foreign_keys = ON; PRAGMA schema_version"))
	if s.check(); s.stale {
		err = errDetached
	}
	if err != nil {
		return errors.Join(err, s.closeWriter())
	}
	return nil
}

// tidyWriter makes sure that no lock outlives a caller.
func (s *Source) tidyWriter() {
	s.writer.SetDeadline(time.Time{})
	if s.writer.InTransaction() || s.writer.Stopped() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if err := s.closeWriter(); err != nil {
			s.log.Error().Err(err).Msg("cannot close the connection for mutations")
		}
	}
}

// closeWriter needs both mu and the writing token.
func (s *Source) closeWriter() error {
	if s.writer == nil {
		return nil
	}
	writer := s.writer
	s.writer = nil
	return writer.Close()
}

// connections returns how many the Source has to the database.
func (s *Source) connections() int {
	if s.writer != nil {
		return 2
	}
	return 1
}
