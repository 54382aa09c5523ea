package sqlite

import (
	"errors"
	"io"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// The bytes of a -shm file that connections lock.
const (
	firstLockByte  = 120 // The write lock; the checkpoint lock follows it.
	attachLockByte = 128 // Shared by every process that has the database open.
)

// Shm is a view of a database's -shm file through the descriptor that SQLite itself holds. A second
// descriptor would not do: closing it drops every lock that this process has on the file, those of
// other connections included.
//
// Any goroutine may use a Shm, until the last of this process's connections to the database closes.
type Shm struct{ node *lib.TunixShmNode }

// Shm returns the view. The connection must have read from a database that is in WAL mode.
func (c *Conn) Shm() (Shm, error) {
	out := c.tls.Alloc(outSize)
	defer c.tls.Free(outSize)
	if err := c.check(lib.Xsqlite3_file_control(c.tls, c.db, 0, lib.SQLITE_FCNTL_FILE_POINTER, out)); err != nil {
		return Shm{}, err
	}
	file := structAt[lib.TunixFile](libc.AtomicLoadPUintptr(out))
	if file.FpShm == 0 {
		return Shm{}, errors.New("the database is not in WAL mode")
	}
	return Shm{structAt[lib.TunixShmNode](structAt[lib.TunixShm](file.FpShm).FpShmNode)}, nil
}

// KeepWAL makes the connection, if it is the last to close, leave an empty WAL instead of none.
func (c *Conn) KeepWAL() error {
	on := c.tls.Alloc(outSize)
	defer c.tls.Free(outSize)
	*structAt[int32](on) = 1
	if err := c.check(lib.Xsqlite3_file_control(c.tls, c.db, 0, lib.SQLITE_FCNTL_PERSIST_WAL, on)); err != nil {
		return err
	}
	return c.Script("PRAGMA journal_size_limit = 0")
}

// Stopped reports whether Interrupt was called.
func (c *Conn) Stopped() bool { return c.stopped.Load() }

// ReadAt implements io.ReaderAt.
func (s Shm) ReadAt(p []byte, offset int64) (int, error) {
	n, err := unix.Pread(int(s.node.FhShm), p, offset)
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return max(n, 0), err
}

// Writing reports whether some connection, in any process, is in a write transaction.
func (s Shm) Writing() bool { return s.held(0) }

// Checkpointing reports whether some connection, in any process, is running a checkpoint.
func (s Shm) Checkpointing() bool { return s.held(1) }

// Alone reports whether the only connections to the database are that many of this process's.
func (s Shm) Alone(connections int) bool {
	return int(atomic.LoadInt32(&s.node.FnRef)) == connections && !s.lockedElsewhere(attachLockByte)
}

func (s Shm) held(lock int) bool {
	return atomic.LoadInt32(&s.node.FaLock[lock]) != 0 || s.lockedElsewhere(firstLockByte+int64(lock))
}

// lockedElsewhere asks the kernel, which reports only other processes' locks.
func (s Shm) lockedElsewhere(offset int64) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1}
	return unix.FcntlFlock(uintptr(s.node.FhShm), unix.F_GETLK, &lock) != nil || lock.Type != unix.F_UNLCK
}

// structAt returns a pointer to memory that SQLite allocated, outside Go's heap.
func structAt[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }
