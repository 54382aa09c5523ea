package ops

import "github.com/syncer/syncer/internal/value"

// Rerun is the operator of last resort: it runs a query as it was written, and writes its rows by shape.
//
// It has no state but last, its previous result. Rows that have not changed are shared with that, and so
// cost nothing to keep or to diff.
//
// Cost: the whole query, at each change to a table that it reads.
func Rerun(env *Env, sql string, shape []Piece, params value.Row, last []*value.Object) ([]*value.Object, error) {
	known := map[string]*value.Object{}
	for _, row := range last {
		if row.ID == "" {
			known[row.JSON] = row
		}
	}
	var rows []*value.Object
	var text []byte
	count, size := 0, 0
	err := env.Each(sql, params, func(cells value.Row) (err error) {
		var nested int
		text, nested, err = AppendRow(text[:0], shape, cells)
		if count += 1 + nested; count > env.MaxRows {
			return ErrTooManyRows
		}
		if size += len(text); size > env.MaxBytes {
			return ErrTooLarge
		}
		row := known[string(text)]
		if row == nil {
			row = (&value.Object{JSON: string(text)}).Seal()
		}
		rows = append(rows, row)
		return err
	})
	return rows, err
}
