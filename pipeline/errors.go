package pipeline

import (
	"errors"

	"github.com/syncer/syncer/internal/sqlite"
	"github.com/syncer/syncer/ops"
	"github.com/syncer/syncer/pipeline/queries"
)

// errUnavailable is what a client is told when the replica cannot serve. The cause names files, so it goes
// to the log and /healthz, and not to clients.
var errUnavailable = queries.Errorf(queries.Unavailable, "the database cannot be read just now")

// clientError says why a query failed, in the protocol's terms.
func (o *Options) clientError(err error) *queries.Error {
	if told, ok := errors.AsType[*queries.Error](err); ok {
		return told
	}
	switch {
	case errors.Is(err, ops.ErrTooManyRows):
		return queries.Errorf(queries.TooManyRows, "the view has more than %d rows, counting nested and skipped ones", o.MaxRows)
	case errors.Is(err, ops.ErrTooLarge), sqlite.Is(err, sqlite.TooBig):
		return queries.Errorf(queries.LimitExceeded, "the view is larger than %d bytes", o.MaxBytes)
	case sqlite.Is(err, sqlite.Interrupted):
		return queries.Errorf(queries.LimitExceeded, "the query ran for longer than %v", o.Timeout)
	case sqlite.Is(err, sqlite.IOError), sqlite.Is(err, sqlite.Busy), sqlite.Is(err, sqlite.Full):
		return errUnavailable
	}
	return queries.Errorf(queries.QueryFailed, "%v", err)
}
