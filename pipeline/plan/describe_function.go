package plan

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	dt "github.com/syncer/syncer/internal/datatype"
)

// nullability says when a function gives NULL.
type nullability int

const (
	neverNull nullability = iota
	nullFromNull
	maybeNull
)

// plainFunctions lists the functions whose result has one kind, with what their first argument suggests.
var plainFunctions = []struct {
	result dt.Kind
	null   nullability
	first  dt.Type
	names  string
}{
	{dt.Text, neverNull, nil, "concat hex quote typeof"},
	{dt.Text, nullFromNull, dt.Of(dt.Text), "lower upper trim ltrim rtrim concat_ws"},
	{dt.Text, maybeNull, nil, "date time datetime strftime timediff printf format group_concat string_agg json_type snippet highlight"},
	{dt.Number, neverNull, nil, "count total random changes last_insert_rowid row_number rank dense_rank ntile percent_rank cume_dist bm25"},
	{dt.Number, nullFromNull, nil, "length octet_length instr"},
	{dt.Number, nullFromNull, dt.Of(dt.Number), "abs round"},
	{dt.Number, maybeNull, nil, "julianday unixepoch unicode json_array_length json_valid"},
	{dt.Number, maybeNull, dt.Of(dt.Number), "sign ceil ceiling floor trunc sqrt pow power exp ln log log2 log10 mod sin cos tan"},
	{dt.Blob, neverNull, nil, "randomblob zeroblob"},
}

func (d *describer) function(f *ast.FuncCall, in *namespace, wanted dt.Type) dt.Type {
	if isAggregate(f) && f.Over == nil && in != nil && in.rowless {
		in.rowless = false // An aggregate's arguments come from real rows.
		defer func() { in.rowless = true }()
	}
	d.condition(f.Filter, in)
	name := fold(f.Name.Name)
	for _, group := range plainFunctions {
		if slices.Contains(strings.Fields(group.names), name) {
			fromNull := dt.Union(d.arguments(f, in, group.first)...).Has(dt.Null)
			return dt.Of(group.result).OrNull(group.null == maybeNull || group.null == nullFromNull && fromNull)
		}
	}
	switch name {
	case "coalesce", "ifnull":
		return d.firstValue(f.Args, in, wanted)
	case "iif", "if":
		return d.choice(asCase(f.Args), in, wanted)
	case "json":
		return dt.Union(d.arguments(f, in, dt.Of(dt.JSON))...).Parsed(dt.Text, dt.Number, dt.Boolean, dt.Blob)
	}
	args := d.arguments(f, in, nil)
	if slices.Contains(constructors, name) {
		return constructed(f, args)
	}
	// An aggregate is NULL when it has no rows to work on.
	starved := isAggregate(f) && (in == nil || !in.grouped || f.Filter != nil || f.Over != nil)
	return derivedType(name, args).OrNull(starved)
}

func (d *describer) arguments(f *ast.FuncCall, in *namespace, first dt.Type) []dt.Type {
	return d.row(&ast.VectorExpr{List: f.Args}, in, []dt.Type{first})
}

// derivedType returns the type of a function that depends on its arguments' types.
func derivedType(name string, args []dt.Type) dt.Type {
	all := dt.Union(args...)
	switch name {
	case "sum", "avg":
		return dt.Of(dt.Number).OrNull(all.Has(dt.Null))
	case "min", "max":
		return dt.Union(all, all.Quoted()) // Whether JSON is still known for JSON depends on the plan.
	case "nullif", "first_value", "last_value", "nth_value":
		return dt.Union(args[0], args[0].Quoted()).OrNull(true)
	case "lag", "lead":
		picked := dt.Union(args[0], typeAt(args, 2))
		return dt.Union(picked, picked.Quoted()).OrNull(true)
	case "substr", "substring", "replace":
		if !args[0].Has(dt.Blob) {
			return dt.Of(dt.Text).OrNull(all.Has(dt.Null))
		}
	}
	return dt.Unknown()
}

// firstValue is coalesce. A parameter before the last argument may be NULL, and is like that argument.
func (d *describer) firstValue(args []ast.Expr, in *namespace, wanted dt.Type) dt.Type {
	last := len(args) - 1
	t := d.expr(args[last], in, wanted)
	wanted = dt.Union(wanted, t.Plain(), dt.Of(dt.Null))
	for _, arg := range slices.Backward(args[:last]) {
		own := d.expr(arg, in, wanted)
		if !own.Has(dt.Null) {
			t = nil // The later arguments are never reached.
		}
		t = dt.Union(own.Without(dt.Null), t)
	}
	return t
}

// asCase rewrites the arguments of iif.
func asCase(args []ast.Expr) *ast.CaseExpr {
	e := &ast.CaseExpr{}
	for pair := range slices.Chunk(args, 2) {
		if len(pair) == 1 {
			e.Else = pair[0]
		} else {
			e.Whens = append(e.Whens, &ast.CaseWhen{When: pair[0], Then: pair[1]})
		}
	}
	return e
}

// constructed returns the type of the JSON that f builds.
func constructed(f *ast.FuncCall, args []dt.Type) dt.Type {
	switch fold(f.Name.Name) {
	case "json_array", "json_group_array":
		return dt.Type{{Kind: dt.Array, Element: dt.Union(args...).Nested()}}
	case "json_group_object":
		return dt.Type{{Kind: dt.Record, Element: args[1].Nested()}}
	}
	var fields []dt.Field
	for i := 0; i+1 < len(args); i += 2 {
		key, ok := f.Args[i].(*ast.Literal)
		if !ok || key.Kind != ast.LitString {
			return dt.Type{{Kind: dt.Record, Element: dt.Of(dt.JSON)}}
		}
		// Of two members of one name, a client sees the last.
		fields = slices.DeleteFunc(fields, func(field dt.Field) bool { return field.Name == key.Value })
		fields = append(fields, dt.Field{Name: key.Value, Type: args[i+1].Nested()})
	}
	return dt.Type{{Kind: dt.Object, Fields: fields}}
}
