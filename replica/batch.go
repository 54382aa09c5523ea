package replica

import "github.com/syncer/syncer/replica/internal/store"

// Batch is the net effect of one or more whole commits on the watched tables.
type Batch struct {
	// Moved is false when the replica is just as it was, and then the other fields are empty.
	Moved bool
	// Schema is true when the schema changed or the replica was rebuilt. Tables is then empty,
	// any row may differ, and nothing is watched until the next Watch.
	Schema bool
	// Tables has an entry for each watched table that changed, under the name given to Watch.
	Tables map[string]Table
}

// Table is what a batch did to one table.
type Table struct {
	// Changes holds at most one change for each row key, in no particular order.
	Changes []Change
	// Unlisted is true when rows may have changed but Changes is empty: either the table is not
	// watched for rows, or the batch was too large to be worth listing.
	Unlisted bool
}

// Change is one row before and after. Old is nil for an insert and New for a delete; a row whose key
// changes is a delete and an insert.
//
// A row has one value for each column that PRAGMA table_xinfo lists, in that order and as SELECT
// returns it, and then its rowid (NULL in a WITHOUT ROWID table). VIRTUAL generated columns are not
// stored, and are NULL here.
type Change = store.Change

// Interest is how closely a table is watched.
type Interest uint8

const (
	// Touches asks only whether the table changed.
	Touches Interest = iota + 1
	// Rows asks for each row that changed.
	Rows
)

func batchOf(result store.Result) Batch {
	batch := Batch{Moved: result.Moved, Schema: result.Schema}
	if len(result.Tables) > 0 {
		batch.Tables = make(map[string]Table, len(result.Tables))
	}
	for name, changes := range result.Tables {
		batch.Tables[name] = Table{Changes: changes, Unlisted: changes == nil}
	}
	return batch
}
