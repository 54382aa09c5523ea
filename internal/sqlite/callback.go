package sqlite

import (
	"regexp"
	"time"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

const (
	// stepsBetweenChecks is how often a running statement looks at its deadline.
	stepsBetweenChecks = 1000
	// maxPatterns bounds the compiled regular expressions that a connection keeps.
	maxPatterns = 64
)

// installCallbacks hands SQLite the Conn's address. That is sound because Go's heap does not move,
// and a callback runs only inside a method of the Conn, which keeps it alive.
func (c *Conn) installCallbacks() int32 {
	self := uintptr(unsafe.Pointer(c))
	lib.Xsqlite3_progress_handler(c.tls, c.db, stepsBetweenChecks, cFunc(onProgress), self)
	name := c.cString("regexp")
	defer libc.Xfree(c.tls, name)
	const flags = lib.SQLITE_UTF8 | lib.SQLITE_DETERMINISTIC | lib.SQLITE_INNOCUOUS
	return lib.Xsqlite3_create_function_v2(c.tls, c.db, name, 2, flags, self, cFunc(onRegexp), 0, 0, 0)
}

func connAt(address uintptr) *Conn { return *(**Conn)(unsafe.Pointer(&address)) }

// cFunc returns a top-level function in the form that translated C calls through.
func cFunc[F any](f F) uintptr { return *(*uintptr)(unsafe.Pointer(&f)) }

func onProgress(_ *libc.TLS, self uintptr) int32 {
	c := connAt(self)
	if c.allowance > 0 {
		if c.allowance -= stepsBetweenChecks; c.allowance <= 0 {
			c.allowance = -1
		}
	}
	return libc.Bool32(c.allowance < 0 || c.stopped.Load() || !c.deadline.IsZero() && time.Now().After(c.deadline))
}

// onRegexp is "text REGEXP pattern", in Go's syntax, whose running time is linear in the text.
func onRegexp(tls *libc.TLS, call uintptr, _ int32, argv uintptr) {
	var args [2][]byte
	for i := range args {
		arg := libc.AtomicLoadPUintptr(argv + uintptr(i)*unsafe.Sizeof(argv))
		if lib.Xsqlite3_value_type(tls, arg) == lib.SQLITE_NULL {
			return
		}
		text := lib.Xsqlite3_value_text(tls, arg)
		args[i] = libc.GoBytes(text, int(lib.Xsqlite3_value_bytes(tls, arg)))
	}
	c := connAt(lib.Xsqlite3_user_data(tls, call))
	pattern := c.patterns[string(args[0])]
	if pattern == nil {
		var err error
		if pattern, err = regexp.Compile(string(args[0])); err != nil {
			message := c.cString(err.Error())
			defer libc.Xfree(tls, message)
			lib.Xsqlite3_result_error(tls, call, message, -1)
			return
		}
		if len(c.patterns) == maxPatterns {
			clear(c.patterns)
		}
		c.patterns[string(args[0])] = pattern
	}
	lib.Xsqlite3_result_int(tls, call, libc.Bool32(pattern.Match(args[1])))
}
