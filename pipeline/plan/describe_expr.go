package plan

import (
	"slices"
	"strconv"

	"github.com/sqlc-dev/meyer/ast"

	dt "github.com/syncer/syncer/internal/datatype"
	"github.com/syncer/syncer/internal/value"
)

// expr returns the type of e, which may be nil. wanted is what e's place suggests, and becomes the
// type of any parameter that stands for the whole of e. It never narrows the type that is returned,
// since nothing makes a client keep to it.
func (d *describer) expr(e ast.Expr, in *namespace, wanted dt.Type) dt.Type {
	switch e := e.(type) {
	case nil:
		return dt.Of(dt.Null)
	case *ast.BindParam:
		d.suggest(e, wanted)
		return dt.Stored()
	case *ast.Literal:
		return literalType(e)
	case *ast.Ident, *ast.QualifiedRef:
		return in.typeOf(e)
	case *ast.ParenExpr:
		return d.expr(e.X, in, wanted)
	case *ast.CollateExpr:
		return d.expr(e.X, in, wanted)
	case *ast.CastExpr:
		target := castType(e)
		return target.OrNull(d.expr(e.X, in, target).Has(dt.Null))
	case *ast.UnaryExpr:
		return d.unary(e, in, wanted)
	case *ast.BinaryExpr:
		return d.binary(e, in)
	case *ast.CaseExpr:
		return d.choice(e, in, wanted)
	case *ast.FuncCall:
		return d.function(e, in, wanted)
	case *ast.SubqueryExpr:
		if types := d.row(e, in, []dt.Type{wanted}); len(types) == 1 {
			return types[0]
		}
		return dt.Unknown()
	}
	return dt.Of(dt.Number).OrNull(d.predicate(e, in))
}

// suggest notes a use of a parameter. A place that takes any value says nothing about it.
func (d *describer) suggest(param *ast.BindParam, wanted dt.Type) {
	if slot := param.Number - 1; slot < len(d.params) && (!wanted.Has(dt.Text) || !wanted.Has(dt.Blob)) {
		d.params[slot] = dt.Union(d.params[slot], wanted)
	}
}

func (d *describer) condition(e ast.Expr, in *namespace) dt.Type {
	return d.expr(e, in, dt.Of(dt.Number, dt.Boolean))
}

// row is expr for a place that may hold a row value.
func (d *describer) row(e ast.Expr, in *namespace, wanted []dt.Type) (types []dt.Type) {
	switch e := e.(type) {
	case *ast.VectorExpr:
		for i, item := range e.List {
			types = append(types, d.expr(item, in, typeAt(wanted, i)))
		}
	case *ast.SubqueryExpr:
		for _, column := range d.query(e.Select, in, wanted) {
			types = append(types, column.Type.Quoted().OrNull(!alwaysHasRow(e.Select)))
		}
	default:
		types = []dt.Type{d.expr(e, in, typeAt(wanted, 0))}
	}
	return types
}

func literalType(e *ast.Literal) dt.Type {
	switch {
	case e.Kind == ast.LitNull:
		return dt.Of(dt.Null)
	case e.Kind == ast.LitInteger, e.Kind == ast.LitFloat:
		return dt.Of(dt.Number)
	case e.Kind == ast.LitBlob:
		return dt.Of(dt.Blob)
	case e.Value == "[]": // These two are the usual fallbacks of a coalesce.
		return dt.Of(dt.Array).Quoted()
	case e.Value == "{}":
		return dt.Of(dt.Object).Quoted()
	}
	return dt.Of(dt.Text)
}

func castType(e *ast.CastExpr) dt.Type {
	switch new(statement).affinityOf(e) {
	case value.AffinityText:
		return dt.Of(dt.Text)
	case value.AffinityBlob:
		return dt.Of(dt.Blob)
	default:
		return dt.Of(dt.Number)
	}
}

func (d *describer) unary(e *ast.UnaryExpr, in *namespace, wanted dt.Type) dt.Type {
	switch e.Op {
	case ast.OpPlus:
		return d.expr(e.X, in, wanted)
	case ast.OpNot:
		return dt.Of(dt.Number).OrNull(d.condition(e.X, in).Has(dt.Null))
	default:
		return dt.Of(dt.Number).OrNull(d.expr(e.X, in, dt.Of(dt.Number)).Has(dt.Null))
	}
}

func (d *describer) binary(e *ast.BinaryExpr, in *namespace) dt.Type {
	if x, y, ok := comparison(e); ok {
		return dt.Of(dt.Number).OrNull(d.compare(in, false, x, y))
	}
	result, operands, nullable := dt.Of(dt.Number), dt.Of(dt.Number), false
	switch e.Op {
	case ast.OpPtr:
		result, operands, nullable = dt.Of(dt.JSON), nil, true
	case ast.OpPtr2:
		result, operands, nullable = dt.Of(dt.Text, dt.Number), nil, true
	case ast.OpConcat:
		result, operands = dt.Of(dt.Text), dt.Of(dt.Text)
	case ast.OpAnd, ast.OpOr:
		operands = dt.Of(dt.Number, dt.Boolean)
	case ast.OpDiv, ast.OpMod:
		divisor, _ := strconv.ParseFloat(ast.String(e.Y), 64)
		nullable = divisor < 1 // Division by zero is NULL, and % rounds its divisor down.
	}
	both := dt.Union(d.expr(e.X, in, operands), d.expr(e.Y, in, operands))
	return result.OrNull(nullable || both.Has(dt.Null))
}

// predicate goes through a test, and reports whether its result may be NULL.
func (d *describer) predicate(e ast.Expr, in *namespace) bool {
	switch e := e.(type) {
	case *ast.IsExpr:
		d.compare(in, true, e.X, e.Y)
		return false
	case *ast.NullCheckExpr:
		d.expr(e.X, in, dt.Of(dt.Null))
		return e.Test == ast.TestNotNullWords // The parser may have taken its operand wrongly.
	case *ast.ExistsExpr:
		d.query(e.Select, in, nil)
		return false
	case *ast.BetweenExpr:
		return d.compare(in, false, e.X, e.Lo, e.Hi)
	case *ast.LikeExpr:
		return dt.Union(d.expr(e.X, in, dt.Of(dt.Text)), d.expr(e.Y, in, dt.Of(dt.Text))).Has(dt.Null) || e.Escape != nil
	case *ast.InExpr:
		if e.Select != nil {
			return d.compare(in, false, e.X, &ast.SubqueryExpr{Select: e.Select})
		}
		return d.compare(in, false, e.X, e.List...) || e.Table != nil
	}
	return true
}

// compare suggests each side's type to the other, and reports whether any value may be NULL.
func (d *describer) compare(in *namespace, nullMatches bool, x ast.Expr, others ...ast.Expr) bool {
	suggested := func(types []dt.Type) (wanted []dt.Type) {
		for _, t := range types {
			wanted = append(wanted, t.Plain().Without(dt.Null).OrNull(nullMatches && t.Has(dt.Null)))
		}
		return wanted
	}
	left := d.row(x, in, nil)
	all := slices.Clone(left)
	for _, other := range others {
		right := d.row(other, in, suggested(left))
		if all = append(all, right...); has(x, is[*ast.BindParam]) {
			d.row(x, in, suggested(right))
		}
	}
	return dt.Union(all...).Has(dt.Null)
}

func (d *describer) choice(e *ast.CaseExpr, in *namespace, wanted dt.Type) dt.Type {
	t := d.expr(e.Else, in, wanted)
	for _, arm := range e.Whens {
		if e.Operand != nil {
			d.compare(in, false, e.Operand, arm.When)
		} else {
			d.condition(arm.When, in)
		}
		t = dt.Union(t, d.expr(arm.Then, in, wanted))
	}
	return t
}
