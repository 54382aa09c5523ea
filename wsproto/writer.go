package wsproto

import (
	"context"
	"errors"

	"github.com/gorilla/websocket"

	"github.com/syncer/syncer/pipeline"
)

const (
	// maxPooledBytes keeps one huge frame from pinning its buffer.
	maxPooledBytes = 256 << 10
	// bytesPerPing is the slowest download that counts as alive. A ping cannot overtake a frame, so
	// a peer is excused one ping for each such part of it.
	bytesPerPing = 1 << 20
)

// write is the only goroutine that sends messages. It runs until the connection closes.
func (c *conn) write() {
	var update pipeline.Update
	ready := c.session.Ready()
	for {
		select {
		case <-ready:
		case <-c.outbox.wake:
		}
		if c.ctx.Err() != nil {
			c.sayGoodbye()
			return
		}
		if c.flush(&update) != nil {
			c.drop()
			return
		}
	}
}

// flush writes whatever is waiting. It takes the update before the outbox's errors and sends it
// after them, so a barrier never overtakes the refusal of an earlier request.
func (c *conn) flush(u *pipeline.Update) error {
	taken := c.session.Take(u)
	if err := c.writeErrors(); err != nil {
		return err
	}
	if c.pingDue.Load() {
		c.pingDue.Store(false)
		if err := c.socket.WriteMessage(websocket.PingMessage, nil); err != nil {
			return err
		}
	}
	if !taken {
		return nil
	}
	for _, failure := range u.Failed {
		c.ids.answered(failure.ID)
		c.ids.unsubscribe(c.session, failure.ID)
		if err := c.socket.WriteMessage(websocket.TextMessage, appendError(nil, &failure.ID, failure.Err)); err != nil {
			return err
		}
	}
	return c.writeUpdate(u)
}

func (c *conn) writeErrors() error {
	for _, frame := range c.outbox.take() {
		if err := c.socket.WriteMessage(websocket.TextMessage, frame); err != nil {
			return err
		}
	}
	return nil
}

// writeUpdate costs one system call whatever the size: a server's WriteMessage does not fragment.
func (c *conn) writeUpdate(u *pipeline.Update) error {
	if len(u.Views) == 0 && len(u.Done) == 0 {
		return nil
	}
	for _, done := range u.Done {
		c.ids.answered(done.ID)
	}
	buffer := c.server.frames.Get().(*[]byte)
	*buffer = appendUpdate((*buffer)[:0], u)
	clear(u.Views) // An idle connection must not keep its last rows alive.
	clear(u.Done)
	if excused := len(*buffer) / bytesPerPing; excused > 0 {
		c.silence.Add(-int32(excused))
	}
	err := c.socket.WriteMessage(websocket.TextMessage, *buffer)
	if cap(*buffer) <= maxPooledBytes {
		c.server.frames.Put(buffer)
	}
	return err
}

// sayGoodbye sends no more rows, as the reason for closing may be that the user has lost them.
func (c *conn) sayGoodbye() {
	reason, ok := errors.AsType[*websocket.CloseError](context.Cause(c.ctx))
	if ok && c.writeErrors() == nil {
		// If this fails, the socket is about to be closed anyway.
		_ = c.socket.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(reason.Code, reason.Text))
	}
}
