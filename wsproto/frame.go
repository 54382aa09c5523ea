package wsproto

import (
	"strconv"

	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/pipeline"
	"github.com/syncer/syncer/pipeline/queries"
)

// appendUpdate wraps JSON that the pipeline encoded once for all of a view's subscribers. It runs
// for every socket after every commit, so it only copies.
func appendUpdate(out []byte, u *pipeline.Update) []byte {
	out = strconv.AppendUint(append(out, `{"t":"update","version":`...), u.Version, 10)
	out = append(out, `,"views":[`...)
	for i := range u.Views {
		out = appendView(appendComma(out, i), &u.Views[i])
	}
	out = append(out, `],"done":[`...)
	for i, done := range u.Done {
		out = strconv.AppendInt(append(appendComma(out, i), `{"id":`...), done.ID, 10)
		out = append(appendMember(out, `,"rows":`, done.Rows), '}')
	}
	return append(out, "]}"...)
}

func appendView(out []byte, v *pipeline.View) []byte {
	out = strconv.AppendInt(append(out, `{"id":`...), v.ID, 10)
	if v.Err != nil {
		return append(appendFailure(append(out, `,"error":{`...), v.Err), "}}"...)
	}
	out = value.AppendString(append(out, `,"tag":`...), v.Tag)
	out = appendMember(out, `,"columns":`, v.Columns)
	out = appendMember(out, `,"rows":`, v.Rows)
	out = appendMember(out, `,"patch":`, v.Patch)
	return append(out, '}')
}

// appendError leaves the id out when the failure belongs to no request.
func appendError(out []byte, id *int64, err *queries.Error) []byte {
	out = append(out, `{"t":"error",`...)
	if id != nil {
		out = append(strconv.AppendInt(append(out, `"id":`...), *id, 10), ',')
	}
	return append(appendFailure(out, err), '}')
}

func appendFailure(out []byte, err *queries.Error) []byte {
	out = value.AppendString(append(out, `"code":`...), err.Code)
	return value.AppendString(append(out, `,"message":`...), err.Message)
}

// appendMember appends nothing for empty text.
func appendMember(out []byte, prefix, text string) []byte {
	if text == "" {
		return out
	}
	return append(append(out, prefix...), text...)
}

func appendComma(out []byte, index int) []byte {
	if index == 0 {
		return out
	}
	return append(out, ',')
}
