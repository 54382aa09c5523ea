package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/syncer/syncer/internal/value"
	"github.com/syncer/syncer/ops"
)

// Catalog is one version of a database's schema. It inspects a table only when a query names it, since
// tables whose modules or collations we lack fail when touched.
type Catalog struct {
	env     *ops.Env
	objects map[string]object // By folded name.
	tables  map[string]*table
}

// object is a row of sqlite_schema.
type object struct {
	name, kind, owner, sql string
	rootPage               int64
}

func (o object) isVirtual() bool { return o.kind == "table" && o.rootPage == 0 }

// NewCatalog reads the schema through env, which it keeps. Both belong to one goroutine.
func NewCatalog(env *ops.Env) (*Catalog, error) {
	c := &Catalog{env: env, objects: map[string]object{}, tables: map[string]*table{}}
	err := env.Each("SELECT name, type, tbl_name, sql, rootpage FROM sqlite_schema WHERE type <> 'trigger'", nil, func(r value.Row) error {
		c.objects[fold(r[0].Bytes())] = object{r[0].Bytes(), r[1].Bytes(), r[2].Bytes(), r[3].Bytes(), r[4].Int()}
		return nil
	})
	return c, err
}

// fold lowers ASCII letters alone, as SQLite does in names.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

type table struct {
	name, sql string
	// columns is in the order of a change's images, so it ends with the rowid, even if there is none.
	columns []columnInfo
	rowid   int   // The column that stands for the rowid, or -1.
	key     []int // What identifies a row.
	indexes []tableIndex
	strict  bool
}

type columnInfo struct {
	name, declared string
	affinity       value.Affinity
	collation      value.Collation
	notNull        bool
	hidden         bool // Left out of *.
	virtual        bool // Generated and not stored.
}

// table returns an ordinary table, or says why a query that names it must be rerun.
func (c *Catalog) table(name string) (*table, error) {
	if t := c.tables[fold(name)]; t != nil {
		return t, nil
	}
	switch o, found := c.objects[fold(name)]; {
	case o.kind == "view":
		return nil, unsupported("it reads the view " + o.name)
	case !found || o.isVirtual():
		return nil, unsupported("it reads the virtual or built-in table " + name)
	default:
		t := &table{name: o.name, sql: o.sql, rowid: -1}
		if err := c.inspect(t); err != nil {
			return nil, err
		}
		c.tables[fold(name)] = t
		return t, nil
	}
}

func (c *Catalog) inspect(t *table) error {
	conn, err := c.env.DB()
	if err != nil {
		return err
	}
	name := value.Text(t.name)
	options, err := conn.Rows("SELECT wr, strict FROM pragma_table_list(?) WHERE schema = 'main'", name)
	if err != nil {
		return err
	}
	withoutRowid := options[0][0].Int() == 1
	t.strict = options[0][1].Int() == 1
	rows, err := conn.Rows(`SELECT name, type, "notnull", pk, hidden FROM pragma_table_xinfo(?)`, name)
	if err != nil {
		return err
	}
	for i, r := range rows {
		column := columnInfo{name: r[0].Bytes(), declared: r[1].Bytes(), notNull: r[2].Int() == 1, virtual: r[4].Int() == 2}
		if column.affinity = value.AffinityOf(column.declared); t.strict && strings.EqualFold(column.declared, "ANY") {
			column.affinity = value.AffinityBlob
		}
		collation, err := conn.Collation(t.name, column.name)
		if err != nil {
			return err
		}
		// A query that depends on a collation we lack has been refused by SQLite already.
		column.collation, _ = value.CollationNamed(collation)
		if t.columns = append(t.columns, column); r[3].Int() > 0 {
			t.rowid = i // Unless the primary key turns out to have an index.
		}
	}
	if err := c.inspectIndexes(t, withoutRowid); err != nil {
		return err
	}
	return t.addRowid(withoutRowid)
}

var rowidNames = []string{"rowid", "_rowid_", "oid"}

func (t *table) addRowid(withoutRowid bool) error {
	free := slices.IndexFunc(rowidNames, func(name string) bool { return findColumn(t.columns, name) < 0 })
	if free < 0 {
		return unsupported(fmt.Sprintf("the columns of %s hide its rowid", t.name))
	}
	t.columns = append(t.columns, columnInfo{name: rowidNames[free], affinity: value.AffinityInteger, hidden: true})
	if !withoutRowid {
		if t.rowid < 0 {
			t.rowid = len(t.columns) - 1
		}
		t.key = []int{t.rowid}
		t.columns[t.rowid].notNull = true
	}
	return nil
}

func findColumn(columns []columnInfo, name string) int {
	name = fold(name)
	return slices.IndexFunc(columns, func(c columnInfo) bool { return fold(c.name) == name })
}

// jsonEachColumns returns the columns of json_each and json_tree, ending like a table's with the rowid.
func jsonEachColumns() []columnInfo {
	var columns []columnInfo
	for i, name := range []string{"key", "value", "type", "atom", "id", "parent", "fullkey", "path", "json", "root", "rowid"} {
		columns = append(columns, columnInfo{name: name, affinity: value.AffinityBlob, hidden: i >= 8})
	}
	return columns
}

// unsupported says why a query cannot be incremental.
type unsupported string

func (u unsupported) Error() string { return string(u) }
