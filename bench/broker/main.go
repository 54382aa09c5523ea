// Command broker is a NATS server on loopback, with JetStream in the folder that its argument names and
// every other setting at its default. It prints its URL.
package main

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: broker FOLDER")
	}
	broker, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: os.Args[1]})
	if err != nil {
		log.Fatal(err)
	}
	if broker.Start(); !broker.ReadyForConnections(time.Minute) {
		log.Fatal("the broker did not start")
	}
	fmt.Println(broker.ClientURL())
	broker.WaitForShutdown()
}
