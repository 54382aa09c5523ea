// Command broadcast is the least that a gorilla/websocket server can do: it sends each line of its input
// to every socket, from one goroutine a core. It prints its address, and then a line for each broadcast.
package main

import (
	"bufio"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/gorilla/websocket"
)

type hub struct {
	mu      sync.Mutex
	sockets []*websocket.Conn
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	var h hub
	go func() { log.Fatal(http.Serve(listener, &h)) }()
	fmt.Println(listener.Addr())
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		h.send(lines.Bytes())
		fmt.Println("sent")
	}
}

// ServeHTTP holds the lock through the handshake, so a client that has connected misses no broadcast.
func (h *hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if socket, err := new(websocket.Upgrader).Upgrade(w, r, nil); err == nil {
		h.sockets = append(h.sockets, socket)
	}
}

func (h *hub) send(frame []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var senders sync.WaitGroup
	for share := range slices.Chunk(h.sockets, 1+len(h.sockets)/runtime.GOMAXPROCS(0)) {
		senders.Go(func() {
			for _, socket := range share {
				if err := socket.WriteMessage(websocket.TextMessage, frame); err != nil {
					log.Fatal(err)
				}
			}
		})
	}
	senders.Wait()
}
