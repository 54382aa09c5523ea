package store

import (
	"errors"
	"sync"
	"time"

	"github.com/syncer/syncer/internal/sqlite"
)

// maxIdle bounds the connections that wait in a pool.
const maxIdle = 8

// Snapshot is a read-only connection inside a read transaction.
type Snapshot struct {
	Conn *sqlite.Conn
	pool *pool
}

// Snapshot returns the file's present state, which lasts through later updates and rebuilds.
func (s *Store) Snapshot() (*Snapshot, error) {
	if s.writer == nil {
		return nil, errors.New("the replica is being rebuilt")
	}
	snapshot, err := s.readers.take()
	return snapshot, s.fault(err)
}

// Close ends the snapshot, which may be nil or closed. Any goroutine may call it.
func (s *Snapshot) Close() {
	if s != nil && s.Conn != nil {
		s.pool.put(s.Conn)
		s.Conn = nil
	}
}

// pool holds the idle readers of one file. It lends the most recently used, whose statements are
// the likeliest to be prepared.
type pool struct {
	path string

	mu     sync.Mutex
	idle   []*sqlite.Conn
	closed bool
}

func (p *pool) take() (*Snapshot, error) {
	conn, err := p.connection()
	if err != nil {
		return nil, err
	}
	if err = conn.Exec("BEGIN"); err == nil {
		// A transaction starts at its first read. This one also picks up a new schema.
		err = conn.Exec("SELECT 1 FROM sqlite_schema LIMIT 0")
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &Snapshot{Conn: conn, pool: p}, nil
}

func (p *pool) connection() (*sqlite.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		conn := p.idle[last]
		p.idle = p.idle[:last]
		return conn, nil
	}
	conn, err := sqlite.Open(p.path, sqlite.ReadOnly)
	if err == nil {
		conn.SetBusyTimeout(time.Second)
	}
	return conn, err
}

func (p *pool) put(conn *sqlite.Conn) {
	conn.SetDeadline(time.Time{})
	reusable := !conn.Stopped() && (!conn.InTransaction() || conn.Exec("COMMIT") == nil)
	p.mu.Lock()
	defer p.mu.Unlock()
	if reusable && !p.closed && len(p.idle) < maxIdle {
		p.idle = append(p.idle, conn)
		return
	}
	_ = conn.Close() // It wrote nothing.
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.idle {
		_ = conn.Close() // It wrote nothing.
	}
	p.idle, p.closed = nil, true
}
