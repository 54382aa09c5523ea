package source

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/syncer/syncer/internal/sqlite"
)

// quiet is how long a database goes without a write before it is settled or switched to WAL mode.
const quiet = 100 * time.Millisecond

// maintain leaves the Source attached to whatever is at the path now, and settles it if that is due.
func (s *Source) maintain(ctx context.Context) error {
	s.mu.Lock()
	s.check()
	due := s.unsettled()
	s.mu.Unlock()
	if due {
		if err := s.settle(); err != nil {
			s.log.Debug().Err(err).Msg("settling did not finish") // If it let go of the file, attaching says why.
		}
	}
	s.mu.Lock()
	lost := s.link == nil || s.stale
	s.mu.Unlock()
	if lost {
		return s.reattach(ctx)
	}
	return nil
}

func (s *Source) reattach(ctx context.Context) error {
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	s.mu.Lock()
	err := s.detach()
	s.mu.Unlock()
	if err != nil {
		return explain(s.name, err)
	}
	// Whatever is making the file may not have finished, and may not expect company.
	if info, err := os.Stat(s.path); err == nil {
		if err := sleep(ctx, min(quiet, quiet-time.Since(info.ModTime()))); err != nil {
			return err
		}
	}
	return s.attach(false)
}

// attach opens the file, of which nothing is known. Later on, an empty one is taken to be unfinished.
func (s *Source) attach(first bool) error {
	info, err := vet(s.path, s.name, first)
	if err != nil {
		return err
	}
	l, err := s.connect(info)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.adopt(l, true)
	return nil
}

func (s *Source) adopt(l *link, gap bool) {
	s.link, s.stale = l, false
	s.listen(true)
	if gap {
		s.behind(true)
	}
	s.look()
	l.checkpointed = l.tail.Checkpointed()
	notify(s.attached)
}

// detach closes everything, so that nothing old is closed after something new is opened.
func (s *Source) detach() error {
	l := s.link
	if l == nil {
		return nil
	}
	// The writer goes first: the last connection to close would checkpoint.
	err := s.closeWriter()
	if s.stale {
		s.setAsideWAL()
	}
	s.unwatch()
	return errors.Join(err, l.close())
}

func (s *Source) unwatch() {
	s.listen(false)
	s.link = nil
}

// setAsideWAL saves a new file from the WAL of the one that it replaced. SQLite would apply that WAL
// to it, and only this process's connection kept the WAL from being deleted.
func (s *Source) setAsideWAL() {
	l := s.link
	if !l.shm.Alone(1) || !s.look() || l.tail.Empty() || !l.ownsWAL() || !l.replacedSinceLastWrite() {
		return
	}
	aside := l.path + "-wal.replaced-" + time.Now().UTC().Format("20060102T150405.000000")
	s.log.Warn().Str("moved_to", aside).Err(os.Rename(l.path+"-wal", aside)).
		Msg("the database was replaced before it had settled, so the old file's WAL was moved aside")
}

// unsettled reports whether this process alone keeps commits in the WAL. With no Syncer, the
// application's last close would have moved them to the database, where cp and mv expect them.
func (s *Source) unsettled() bool {
	// Any commit counts, even if the WAL was truncated since: the index still holds this file's size.
	return s.link != nil && !s.stale && !s.lastCommit.IsZero() &&
		time.Since(s.lastCommit) >= quiet<<min(s.roughSettles, 10) && s.link.shm.Alone(s.connections())
}

// settle has SQLite's own last close checkpoint and empty the WAL, and attaches again.
//
// Nothing may go unseen while no lock is held. So the last look at the WAL is taken under an exclusive
// lock, and the emptied WAL is left in place as a witness: a visitor's last close would delete it.
func (s *Source) settle() error {
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	default:
		return nil // A mutation is running, so it is not quiet after all.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastCommit = time.Now() // If this fails, the next try waits too.
	last, err := s.openLast()
	if last == nil {
		return err
	}
	s.roughSettles++
	old := s.link
	defer old.close() // Only the WAL is left open, for reading.
	seen := old.conn.Close() == nil && last.KeepWAL() == nil &&
		last.Script("PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE; ROLLBACK") == nil && s.check()
	s.unwatch()
	if err := last.Close(); err != nil {
		return err
	}
	settled, err := vet(s.path, s.name, false)
	if err != nil {
		return err
	}
	l, err := s.connect(settled)
	if err != nil {
		return err
	}
	s.lastCommit = time.Time{}
	s.adopt(l, !seen || !old.ownsWAL() || !os.SameFile(old.file, settled) || !sameContent(settled, l.file))
	if !s.gap {
		s.roughSettles = 0
	}
	return nil
}

// openLast opens the connection that is to close last. It returns nil if the file has been replaced
// or someone else has it open. It is opened by path and checked afterwards, because a checkpoint
// from a connection to a replaced file would destroy the new file's commits.
func (s *Source) openLast() (*sqlite.Conn, error) {
	if err := s.closeWriter(); err != nil || !s.check() {
		return nil, err
	}
	last, err := sqlite.Open(s.link.path, sqlite.ReadWrite)
	if err != nil {
		return nil, err
	}
	if err := last.Script("PRAGMA schema_version"); err != nil || !s.check() || !s.link.shm.Alone(2) {
		return nil, errors.Join(err, last.Close())
	}
	return last, nil
}

// leave detaches for good, taking the -wal and -shm files along if nobody else is using them.
func (s *Source) leave() error {
	if s.link == nil {
		return nil
	}
	last, err := s.openLast()
	err = errors.Join(err, s.detach())
	if last != nil {
		err = errors.Join(err, last.Close())
	}
	return explain(s.name, err)
}
