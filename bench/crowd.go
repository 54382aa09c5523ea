package main

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/syncer/syncer/wsproto"
)

// crowd is many sockets that are all sent the same frames. They decode nothing, to leave the cores to
// the server.
type crowd struct {
	size     int
	arrivals chan arrival
}

// arrival lends a socket's buffer until the server is made to send again.
type arrival struct {
	frame []byte
	err   error
}

// gather opens size sockets, and sends the greeting on each unless it is empty.
func (l *lab) gather(ctx context.Context, url string, size int, greeting string) (*crowd, error) {
	c := &crowd{size: size, arrivals: make(chan arrival, 2*size)} // Room for a frame and a failure from each.
	for range size {
		socket, err := l.dial(ctx, url, wsproto.Subprotocol)
		if err == nil && greeting != "" {
			err = socket.WriteMessage(websocket.TextMessage, []byte(greeting))
		}
		if err != nil {
			return nil, err
		}
		go c.read(socket) // It ends when the measure closes the socket.
	}
	return c, nil
}

// boardCrowd returns once every socket has the board's rows.
func (s *syncer) boardCrowd(ctx context.Context, size int) (*crowd, error) {
	url := strings.Replace(s.url, "http", "ws", 1) + "/sync"
	c, err := s.lab.gather(ctx, url, size, `{"t":"sub","id":1,"name":"board"}`)
	if err == nil {
		_, err = c.receive(ctx)
	}
	return c, err
}

func (c *crowd) read(socket *websocket.Conn) {
	var buffer bytes.Buffer
	for {
		_, frame, err := socket.NextReader()
		if buffer.Reset(); err == nil {
			_, err = buffer.ReadFrom(frame)
		}
		if c.arrivals <- (arrival{buffer.Bytes(), err}); err != nil {
			return
		}
	}
}

// receive waits for a frame on every socket, checks that they are all the same, and returns it.
func (c *crowd) receive(ctx context.Context) (frame []byte, err error) {
	timeout := time.After(patience)
	for range c.size {
		select {
		case a := <-c.arrivals:
			if frame == nil {
				frame = bytes.Clone(a.frame)
			}
			if a.err != nil {
				return nil, a.err
			}
			if !bytes.Equal(a.frame, frame) {
				return nil, errors.New("two sockets were sent different frames")
			}
		case <-timeout:
			return nil, errors.New("a socket was sent no frame")
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return frame, nil
}
