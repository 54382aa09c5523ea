package main

import (
	"bufio"
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func expectLine(t *testing.T, lines *bufio.Scanner, part string) {
	t.Helper()
	if !lines.Scan() || !strings.Contains(lines.Text(), part) {
		t.Fatalf("got %q, want it to hold %s", lines.Text(), part)
	}
}

func TestWatchPrintsEachChangeOnceAndOutlivesTheServer(t *testing.T) {
	s := serveJournal(t)
	watch, lines, log := s.spawn("watch", "entries", "prefix=O", "--url", s.address)
	expectLine(t, lines, `{"columns":["text"],"rows":[],"tag":"`)
	s.exec("INSERT INTO entry (text) VALUES ('Oak <&>'), ('Elm')")
	expectLine(t, lines, `"rows":[{"text":"Oak <&>"}]`)

	kill(s.process)
	expectLine(t, log, "reconnecting")
	s.start()
	s.exec("UPDATE entry SET text = 'Olive' WHERE id = 1")
	expectLine(t, lines, `{"columns":["text"],"rows":[{"text":"Olive"}]`)
	s.exec("DROP TABLE entry")
	expectLine(t, lines, `{"error":{"code":"query_failed"`)

	succeed(t, watch.Process.Signal(os.Interrupt))
	succeed(t, watch.Wait())
}

func TestWatchFailsWithOneLineWhenTryingAgainCannotHelp(t *testing.T) {
	s := serveJournal(t)
	fails := func(want string, args ...string) {
		t.Helper()
		watch, _, log := s.spawn(append([]string{"watch", "--url", s.address}, args...)...)
		expectLine(t, log, want)
		if log.Scan() || watch.Wait() == nil {
			t.Errorf("%s: it went on with %q, or succeeded", args, log.Text())
		}
	}
	fails(`did you mean "entries"`, "entrys")
	fails(`unknown parameter "n"`, "entries", "n=1")
	fails("expected param=value", "entries", "prefix")
	fails("verifies no identity", "entries", "--token", "abc")
	kill(s.process)
	fails("cannot connect to http://"+s.address, "entries")
}

func TestAWatchParameterIsJSONOrElseText(t *testing.T) {
	params, err := parseParams([]string{"big=9007199254740993", `digits="7"`, "list=[1]", "text=a=b", "zip=007", "empty="})
	succeed(t, err)
	encoded, err := json.Marshal(params)
	succeed(t, err)
	if want := `{"big":9007199254740993,"digits":"7","empty":"","list":[1],"text":"a=b","zip":"007"}`; string(encoded) != want {
		t.Errorf("got %s", encoded)
	}
}
