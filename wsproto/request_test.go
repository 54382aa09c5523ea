package wsproto

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/gorilla/websocket"

	"github.com/syncer/syncer/pipeline/queries"
)

// malformed maps a message to the error frame that it gets.
var malformed = map[string]string{
	``:                             `{"t":"error","code":"bad_message","message":"a message must be one JSON object`,
	`null`:                         `"a message must be one JSON object`,
	`[{"t":"sync","id":1}]`:        `"a message must be one JSON object`,
	`{"t":"sync","id":1}{}`:        `"a message must be one JSON object`,
	"{\"t\":\"\xff\",\"id\":1}":    `in UTF-8`,
	strings.Repeat("[", 50_000):    `"a message must be one JSON object`,
	`{"t":"sync"}`:                 `{"t":"error","code":"bad_message","message":"a message needs an integer`,
	`{"t":"sync","id":"1"}`:        `{"t":"error","code":"bad_message","message":"\"id\" must be an integer`,
	`{"t":"sync","id":1.5}`:        `must be an integer`,
	`{"id":1}`:                     `"id":1,"code":"bad_message"`,
	`{"t":"shout","id":0}`:         `"id":0,"code":"bad_message","message":"\"t\" is \"shout\"`,
	`{"t":"sub","id":1}`:           `needs either`,
	`{"t":"sub","id":1,"name":[]}`: `"id":1,"code":"bad_message","message":"\"name\" must be a string`,

	`{"t":"sub","id":1,"name":"pages","sql":"SELECT 1"}`:                          `needs either`,
	`{"t":"sub","id":1,"name":"pages","params":[1]}`:                              `must be an object`,
	`{"t":"auth","id":1,"token":7}`:                                               `must be a string`,
	`{"t":"mutate","id":1,"key":"k"}`:                                             `needs a \"name\"`,
	`{"t":"mutate","id":1,"name":"add"}`:                                          `needs a \"key\"`,
	`{"t":"mutate","id":1,"name":"add","key":"` + strings.Repeat("k", 257) + `"}`: `1 to 256 bytes`,
}

func TestAMalformedMessageIsRefusedAndTheConnectionGoesOn(t *testing.T) {
	p := dialPeer(t, start(t, config{}).url)
	for message, want := range malformed {
		p.send(message)
		p.expect(`"code":"bad_message"`, want)
	}
	check(t, p.WriteMessage(websocket.BinaryMessage, []byte(`{"t":"sync","id":1}`)))
	p.expect("text frame")
	p.send(`{"t":"sync","id":1,"ID":"x","name":7,"future":{}}`)
	p.expect(`"done":[{"id":1}]`)
}

func FuzzDecodeRequest(f *testing.F) {
	for message := range malformed {
		f.Add([]byte(message))
	}
	f.Add([]byte(`{"t":"sub","id":1,"name":"a","params":{"n":1e999,"b":{"$blob":"AA=="}},"have":"x","replaces":2}`))
	f.Add([]byte(`{"t":"mutate","id":-1,"key":"k","name":"a","params":null}`))
	f.Add([]byte(`{"t":"auth","id":1,"token":"a.b.c","user":""}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, refusal := decodeRequest(data)
		if refusal != nil {
			frame := appendError(nil, r.ID, refusal)
			if refusal.Code != queries.BadMessage || !json.Valid(frame) || !utf8.Valid(frame) || len(frame) > 1000 {
				t.Fatalf("refused with %s", frame)
			}
			return
		}
		once, err := json.Marshal(r)
		check(t, err)
		again, refusal := decodeRequest(once)
		if twice, _ := json.Marshal(again); r.ID == nil || refusal != nil || string(once) != string(twice) {
			t.Fatalf("%s was read back as %s, %v", once, twice, refusal)
		}
	})
}
