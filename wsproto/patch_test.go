package wsproto

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestPatchesKeepDigitsAndOrderAndRefuseWhatDoesNotFit(t *testing.T) {
	const before = `[{"z":9007199254740993,"a/~":[1,2]} 9e999]`
	rows := []json.RawMessage{[]byte(`{"z":9007199254740993,"a/~":[1,2]}`), []byte(`9e999`)}
	for text, want := range map[string]string{
		`{"op":"move","from":"/0","path":"/1"}`:                 `[9e999 {"z":9007199254740993,"a/~":[1,2]}]`,
		`{"op":"move","from":"/0/a~1~0/0","path":"/0/a~1~0/-"}`: `[{"z":9007199254740993,"a/~":[2,1]} 9e999]`,
		`{"op":"replace","path":"/0/z","value":null}`:           `[{"z":null,"a/~":[1,2]} 9e999]`,
		`{"op":"add","path":"/0/b","value":1.0}`:                `[{"z":9007199254740993,"a/~":[1,2],"b":1.0} 9e999]`,
		`{"op":"remove","path":"/0/z"}`:                         `[{"a/~":[1,2]} 9e999]`,
		`{"op":"remove","path":"/2"}`:                           `[]`,
		`{"op":"add","path":"/3","value":1}`:                    `[]`,
		`{"op":"replace","path":"/0/y","value":1}`:              `[]`,
		`{"op":"add","path":"/1/0","value":1}`:                  `[]`,
		`{"op":"copy","from":"/0","path":"/1"}`:                 `[]`,
	} {
		var o operation
		check(t, json.Unmarshal([]byte(text), &o))
		patched, err := applyPatch(rows, []operation{o})
		if got := fmt.Sprintf("%s", patched); got != want || (err != nil) != (want == "[]") {
			t.Errorf("%s gave %s, %v; want %s", text, got, err, want)
		}
	}
	if got := fmt.Sprintf("%s", rows); got != before {
		t.Errorf("the old rows became %s", got)
	}
}
