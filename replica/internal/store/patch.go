package store

import (
	"bytes"
	"context"
	"slices"

	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/replica/internal/page"
)

// schemaRoot is the root page of sqlite_schema, which the forest always holds.
const schemaRoot = 1

// patch is one transaction on the file.
type patch struct {
	*Store
	count   uint32
	first   []byte // Page 1 as the source has it, if it was offered.
	written int
	schema  bool
	kept    *kept
	// before is the old state, when the diff may need old pages that are not kept in memory.
	before *Snapshot
}

// ownError is a failure of the replica, where another might be the source's.
type ownError struct{ error }

func (s *Store) patch(ctx context.Context, u page.Update) (Result, error) {
	p := &patch{Store: s, count: u.Count, kept: keptPool.Get().(*kept)}
	defer p.kept.release()
	s.journal.prepare(s.writer)
	err := p.write(ctx, u)
	defer func() {
		if p.before.Close(); s.writer != nil {
			s.journal.wrote(p.written * u.Size)
		}
	}()
	if err != nil {
		if s.writer.InTransaction() {
			_ = s.writer.Exec("ROLLBACK") // It has only to forget pages.
		}
		if own, ok := err.(ownError); ok { //nolint:errorlint // Sources pass a visitor's error on as it is.
			err = s.fault(own.error)
		}
		return Result{}, err
	}
	if p.written == 0 {
		return Result{}, nil
	}
	return p.finish(), nil
}

func (p *patch) write(ctx context.Context, u page.Update) error {
	if err := p.writer.Exec("BEGIN IMMEDIATE"); err != nil {
		return ownError{err}
	}
	err := u.Pages(func(number uint32, data []byte) error {
		if err := p.offer(number, data); err != nil {
			return ownError{err}
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	if err := p.commit(); err != nil {
		return ownError{err}
	}
	return nil
}

// offer writes a page if it differs.
func (p *patch) offer(number uint32, data []byte) error {
	switch {
	case number == 1:
		p.first = slices.Clone(data)
		return nil
	case number == page.LockPage(len(data)):
		return nil
	case number > p.Store.count:
		return p.put(number, data)
	}
	same := false
	err := page.Read(p.writer, number, func(_ uint32, old []byte) error {
		if same = bytes.Equal(old, data); same {
			return nil
		}
		if root := p.forest.Root(number); root == schemaRoot {
			p.schema = true
		} else if root != 0 {
			p.kept.add(number, old, data)
		}
		return nil
	})
	if same || err != nil {
		return err
	}
	return p.put(number, data)
}

func (p *patch) put(number uint32, data []byte) error {
	return p.insert("INSERT INTO sqlite_dbpage (pgno, data) VALUES (?1, ?2)", number, data)
}

func (p *patch) insert(sql string, number uint32, data []byte) error {
	s, err := p.writer.Cached(sql)
	if err != nil {
		return err
	}
	defer s.Reset()
	if err := s.Bind(value.Int(int64(number))); err != nil {
		return err
	}
	if err := s.BindBlob(2, data); err != nil {
		return err
	}
	p.written++
	_, err = s.Step()
	return err
}

func (p *patch) commit() (err error) {
	if err := p.putFirst(); err != nil {
		return err
	}
	if !p.schema && len(p.kept.changed) > 0 && (p.kept.partial || p.count < p.Store.count) {
		if p.before, err = p.readers.take(); err != nil {
			return err
		}
	}
	return p.writer.Exec("COMMIT")
}

// putFirst writes page 1. It goes last, because every statement checks the schema cookie in it.
func (p *patch) putFirst() error {
	if p.first == nil && !p.schema && p.count == p.Store.count {
		return nil
	}
	var header page.Header
	same := false
	err := page.Read(p.writer, 1, func(_ uint32, old []byte) error {
		if p.first == nil {
			p.first = withHeader(old, p.header)
		}
		header = page.Header(p.first)
		p.schema = p.schema || header.Cookie() != p.header.Cookie() || header.Usable() != p.header.Usable() ||
			!bytes.Equal(old[page.HeaderSize:], p.first[page.HeaderSize:])
		same = samePage(1, old, p.first) && p.count == p.Store.count
		return nil
	})
	if err != nil || same && !p.schema {
		return err
	}
	if p.count >= p.Store.count {
		return p.put(1, withHeader(p.first, header.ForCopy(p.count, p.nextCookie())))
	}
	// A NULL page truncates the file there, if nothing is written after it and the header does not
	// already claim the smaller size.
	return p.insert("INSERT INTO sqlite_dbpage (pgno, data) VALUES (1, ?2), (?1, NULL)",
		p.count+1, withHeader(p.first, header.ForCopy(0, p.nextCookie())))
}

func (p *patch) nextCookie() uint32 {
	if p.schema {
		return p.cookie + 1
	}
	return p.cookie
}

// finish brings the Store up to the committed file, and says what changed.
func (p *patch) finish() Result {
	oldCount := p.Store.count
	p.Store.count, p.cookie = p.count, p.nextCookie()
	if p.first != nil {
		p.header = page.Header(p.first)
	}
	if !p.schema {
		return Result{Moved: true, Tables: p.diff(oldCount)}
	}
	// The writer is about to parse the new schema, and must not do so from pages parsed under the old.
	p.writer.DropCache()
	if err := p.unwatch(); err != nil {
		p.Discard(err)
	}
	return Result{Moved: true, Schema: true}
}

func withHeader(first []byte, header page.Header) []byte {
	return append(header[:], first[page.HeaderSize:]...)
}

// samePage reports whether a page of the copy stands for one of the source.
func samePage(number uint32, held, source []byte) bool {
	if number != 1 {
		return bytes.Equal(held, source)
	}
	return (*page.Header)(held).ForCopy(0, 0) == (*page.Header)(source).ForCopy(0, 0) &&
		bytes.Equal(held[page.HeaderSize:], source[page.HeaderSize:])
}
